"""From a run's verdicts to the release decision."""
