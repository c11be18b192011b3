agent: {python: "agent.py:answer"}
checks: # for every case
  - not_contains: password
