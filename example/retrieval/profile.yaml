profile_id: help_desk_release
profile_version: 1.0.0
description: The help desk finds the right pages, and answers from them.

agent:
  provider: local
  name: help-desk
  http:
    url: http://127.0.0.1:8766/search
  config:
    request_format: template
    body:
      query: {text: "{{ input.question }}"}
      limit: 3
  response:
    text: $.answer.summary
    retrieved: {path: "$.hits[*]", id: $.page.slug, text: $.passage}

case_groups:
  - id: questions
    applies_to: {task_type: question}
    evaluators:
      - ref: core/retrieval:1.0.0
        dimension: retrieval
        config: {metric: recall, k: 3}
      - ref: core/contains:1.0.0
        dimension: answer
        config: {expected_path: $.expected.says}
      # - ref: core/llm-judge:1.0.0
      #   dimension: faithfulness
      #   config:
      #     preset: faithfulness
      #     judge:
      #       provider: llama.cpp
      #       name: judge
      #       http: {url: "${JUDGE_URL}"}
      #       config: {request_format: openai_compatible_chat_completions, temperature: 0}
