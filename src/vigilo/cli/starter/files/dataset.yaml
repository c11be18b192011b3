# Your test cases. A JSON Lines or CSV file works too, and needs no ids.
dataset_id: 00000000-0000-4000-8000-000000000000
cases:
  - id: 3f6c1a52-8d0e-4b7a-9c41-5e2f7a90b6d1
    task_type: sentiment
    input: {user_message: "I love this product."}
    expected: {label: positive}
    tags: [smoke]
  - id: a81d47e9-2b35-4c60-8f1e-d09c3b5a7e24
    task_type: sentiment
    input: {user_message: "It arrived broken, and support was rude."}
    expected: {label: negative}
    tags: [smoke]
  - id: 5b90e3c7-61fa-4d28-b7a3-0c84f1d2e965
    task_type: sentiment
    input: {user_message: "The parcel came on Tuesday."}
    expected: {label: neutral}
  - id: c2e75f18-94ab-4e03-a6d5-7b31c8f0429e
    task_type: sentiment
    input: {user_message: "The battery is not good."}
    expected: {label: negative}
    tags: [negation]
