"""One try at a case, and the tries that follow a failed one."""
