"""Child processes for code that Vigilo did not write."""
