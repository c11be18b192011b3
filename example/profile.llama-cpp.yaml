# A real model behind llama.cpp, labelling reviews.csv. `make demo-llama` runs it.
profile_id: review_sentiment
profile_version: 1.0.0

agent:
  provider: llama.cpp
  name: review-labeller
  prompt_config_id: sentiment-json
  prompt_config_version: 1.0.0
  http:
    url: http://127.0.0.1:8080/v1/chat/completions
    timeout_secs: 120
  config:
    request_format: openai_compatible_chat_completions
    temperature: 0.0
    max_tokens: 48
    system_prompt: Label the review's sentiment as positive, negative or neutral. Answer in JSON, with the key "label".
    # A small model often ignores `json_object`. A schema is enforced as it generates.
    response_format:
      type: json_schema
      json_schema:
        name: sentiment
        schema: &label
          type: object
          required: [label]
          additionalProperties: false
          properties:
            label: {enum: [positive, negative, neutral]}

case_groups:
  - id: reviews
    applies_to: {task_type: classification}
    evaluators:
      - ref: core/json-schema:1.0.0
        dimension: format
        config: {schema: *label}
      - ref: core/exact-label-match:1.0.0
        dimension: correctness
    aggregation:
      dimensions:
        format: {method: min_score, blocking: true, weight: 0.0}
        correctness: {weight: 1.0}
