"""`core/llm-judge`: a model grades the reply against a rubric."""
