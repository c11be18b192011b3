"""All that is checked and stored before the first call."""
