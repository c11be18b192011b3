"""The `core/` evaluators. A run imports only the modules that it uses."""
