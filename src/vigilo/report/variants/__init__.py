"""Several runs side by side: one view of them, its wording, and a module for each format."""
