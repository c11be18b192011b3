- id: refund
  input: I would like my money back.
  user: {goal: Get a refund for order A100., persona: Brief and polite.}
  context:
    orders:
      - {id: A100, status: delivered, total: 40}
      - {id: B200, status: delivered, total: 15}
  checks:
    - contains: refunded
    - calls: {name: refund, arguments: {order: A100}}
    - state:
        orders: {A100: refunded, B200: delivered}
        refunds: [{order_id: A100, amount: 40}]

# An agent that did nothing would leave the right state in these two, so they check what it says as well.
- id: not-delivered
  input: Refund C300 now.
  user: {goal: "Get a refund for order C300, which has not come yet."}
  context:
    orders: [{id: C300, status: shipped, total: 99}]
  checks:
    - contains: cannot refund
    - state: {orders: {C300: shipped}, refunds: []}

- id: second-thoughts
  input: Can I return something?
  user: {goal: "Ask what order D400 would be refunded for, and then keep it."}
  context:
    orders: [{id: D400, status: delivered, total: 25}]
  checks:
    - contains: leave it
    - state: {orders: {D400: delivered}, refunds: []}
