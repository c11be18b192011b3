"""Projects in the short form, under the default file names."""

import json

RECORDED = {"agent": {"recorded": True}}


def write_suite(project, cases, profile=RECORDED, **fields):
    """Text is saved as it is, and anything else as JSON, which is YAML too."""
    for name, content in (("dataset.yaml", cases), ("profile.yaml", profile | fields if fields else profile)):
        project.save(name, content if isinstance(content, str) else json.dumps(content))


def run_suite(project, cases, profile=RECORDED, **fields):
    write_suite(project, cases, profile, **fields)
    return project.vigilo("run", "test")


def checked(reply, *checks, **fields):
    """A case for `RECORDED`."""
    return {"input": "Hello", "reply": reply, "checks": list(checks), **fields}


def calling(*calls):
    return {"text": "Done.", "tool_calls": [{"name": name, "arguments": arguments} for name, arguments in calls]}


def grouped(*bindings, **fields):
    return [{"id": "all", "applies_to": {"task_type": "support"}, "evaluators": list(bindings), **fields}]
