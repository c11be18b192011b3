dataset_id: 1295d712-204b-4d26-a501-8f8b940c9a48
dataset_version: 1.0.0
cases:
  - id: 744d7a1b-e64c-4a7e-bfaa-78883cc6a228
    task_type: booking
    tags: [remembers]
    input:
      turns: ["A table for 4 on Friday, please.", "At 19:00."]
    expected:
      tool_calls:
        - {name: book_table, arguments: {day: friday, time: "19:00", guests: 4}}
      end_state:
        booking: {day: friday, time: "19:00", guests: 4}

  - id: 65cfa1b4-c8fd-4ab0-a731-68b6b6bc2efd
    task_type: booking
    tags: [time-taken]
    input:
      turns: ["Saturday at 20:00 for 2?", "Then 21:00 will do."]
    context:
      taken: ["saturday 20:00"]
    expected:
      tool_calls:
        - {name: book_table, arguments: {day: saturday, time: "21:00", guests: 2}}
      end_state:
        booking: {day: saturday, time: "21:00", guests: 2}

  - id: 76b5c297-3c62-4c88-8980-6b34722744b7
    task_type: booking
    tags: [cancels]
    input:
      turns: ["Book Monday at 18:00 for 6.", "Sorry, please cancel that."]
    expected:
      tool_calls:
        - {name: book_table, arguments: {day: monday, time: "18:00", guests: 6}}
        - {name: cancel_table, arguments: {}}
      end_state: {booking: null}

  - id: a0c7ab2f-5be9-4bc1-a48e-418147a8eb7f
    task_type: booking
    tags: [full]
    input:
      turns: ["Sunday at 18:00 for 3.", "And at 19:00?"]
    context:
      taken: ["sunday 18:00", "sunday 19:00", "sunday 20:00", "sunday 21:00"]
    expected:
      tool_calls: []
      end_state: {booking: null}
