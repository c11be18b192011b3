"""From a case's plan and its findings to one execution's verdict."""
