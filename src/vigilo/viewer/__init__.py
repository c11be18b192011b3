"""The web viewer, which changes nothing but labels."""
