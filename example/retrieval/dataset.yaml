dataset_id: 67e41b92-4dd3-40fd-9d15-dc44e9ee9c5a
dataset_version: 1.0.0
cases:
  - id: 85f9e1c1-a5b8-4902-a58b-d62b5c8a1002
    task_type: question
    input: {question: "How many books can I borrow?"}
    expected: {doc_ids: [loans], says: "12 books"}
  - id: 062ce786-cb34-4a7d-ae78-7892a72d51fd
    task_type: question
    input: {question: "Can I renew my loan online?"}
    expected: {doc_ids: [renewals], says: "twice"}
  - id: 5036e9ee-2620-4714-955b-bbb34edfffba
    task_type: question
    input: {question: "What is the fine for a late book?"}
    expected: {doc_ids: [fines], says: "20 cents"}
  - id: c3a720d5-7623-4e35-aa9f-5e4046a61989
    task_type: question
    input: {question: "I lost my card. What now?"}
    expected: {doc_ids: [lost-items], says: "3 euros"}
  - id: 06f83be5-772c-4e14-a9cd-7526c3227574
    task_type: question
    input: {question: "When do you close on Saturday?"}
    expected: {doc_ids: [hours], says: "14"}
  - id: f1ad72ed-0b8c-424b-bfe9-74bf341a6a9c
    task_type: question
    input: {question: "How long does a loan last before I must renew it?"}
    expected: {doc_ids: [loans, renewals], says: "21 days"}
