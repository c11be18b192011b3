"""A run's life: prepare, execute, commit, finish."""
