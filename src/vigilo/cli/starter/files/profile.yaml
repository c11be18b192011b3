# Your agent, and the standards that it is held to.
profile_id: sentiment
profile_version: 1.0.0

agent:
  provider: local
  name: sentiment-agent
  http:
    url: http://127.0.0.1:8100/
  # For a chat API, point `url` at it and add:
  #   model: your-model
  #   config:
  #     request_format: openai_compatible_chat_completions

case_groups:
  - id: sentiment
    applies_to:
      task_type: sentiment
    evaluators: # `vigilo evaluators list` shows the others
      - ref: core/json-schema:1.0.0
        dimension: format
        config:
          schema:
            type: object
            required: [label]
            properties:
              label: {enum: [positive, negative, neutral]}
      - ref: core/exact-label-match:1.0.0
        dimension: correctness
    aggregation:
      dimensions:
        format: {method: min_score, blocking: true, weight: 0} # a hard gate, which adds nothing to the score
        correctness: {weight: 1}

# What a run must show to be released.
gate:
  min_pass_rate: 1.0 # every case must pass; 0.9 lets one in ten fail
  max_error_rate: 0.0 # an error of the agent, or of any evaluator, is exit 3
