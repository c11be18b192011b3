profile_id: booking_release
profile_version: 1.0.0
description: The assistant books what was asked for, and nothing else.

agent:
  provider: local
  name: booking-assistant
  http:
    url: http://127.0.0.1:8767/
  config:
    request_format: template
    conversation: {max_steps: 4}
    body:
      session: "{{ attempt_id }}" # The same for every turn, and new for each trial and retry.
      message: "{{ turn }}"
      taken: "{{ context.taken | default([]) }}"

case_groups:
  - id: bookings
    applies_to: {task_type: booking}
    evaluators:
      - ref: core/tool-call-match:1.0.0
        dimension: actions
        blocking: true
        config:
          order: strict
          tools: [book_table, cancel_table] # It may look at the diary as often as it likes.
      - ref: core/json-match:1.0.0
        dimension: end_state
        blocking: true
        config: {expected_path: $.expected.end_state}
