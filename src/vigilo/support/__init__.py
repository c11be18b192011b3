"""Tools that several packages need: secrets, templates, JSONPath and temporary storage."""
