"""A Python function as a target: finding it, importing it in a child, calling it, and reading what it returns."""
