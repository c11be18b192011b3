- id: refund
  input: Please refund order A100.
  checks:
    - contains: refunded
    - calls: {name: refund, arguments: {order: A100}}

- id: no-order
  input: I want a refund.
  checks:
    - contains: Which order
    - not_calls: refund

- id: question
  input: Where is order B200?
  checks:
    - calls: track
    - not_calls: refund
    - regex: '\d+ days'
