"""One view of a run, and the formats that show it."""
