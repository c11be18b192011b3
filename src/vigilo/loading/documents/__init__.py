"""YAML and JSON as values that remember where they were written."""
