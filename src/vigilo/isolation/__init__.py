"""Child processes that run a function with a timeout, for code that Vigilo did not write."""
