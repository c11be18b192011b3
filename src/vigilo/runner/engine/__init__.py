"""Takes a stored run's pending executions to their verdicts, and ends the run."""
