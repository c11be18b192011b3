"""Finding, configuring and running evaluators."""
