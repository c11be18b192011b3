description: The agent refunds what it says it has refunded, and nothing else.

agent:
  python: agent.py:answer
  config:
    conversation: {max_steps: 6}
  simulated_user: {python: customer.py:speak}
  environment:
    setup: {python: shop.py:setup}
    inspect: {python: shop.py:inspect}
    teardown: {python: shop.py:teardown}
