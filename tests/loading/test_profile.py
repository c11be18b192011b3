"""What a sound profile means."""

import json
from pathlib import Path

import pytest
import yaml_rs

from tests.loading.reading import PROFILE, read_profile

EVERY_KEY = """\
profile_id: support
profile_version: 2.1.0
description: Before each release.
defaults: {max_attempts: 5, request_timeout_secs: 9, fail_on_any_blocking_failure: false, min_execution_score: 0.5}
persistence: {mode: summary, persist_raw_outputs: none, persist_evaluator_evidence: false}
agent:
  provider: llama.cpp
  name: helpdesk
  version: 3.0.0
  model: small.gguf
  prompt_config_id: terse
  prompt_config_version: 4.0.0
  http: {method: PUT, url: "http://127.0.0.1/", timeout_secs: 7, headers: {x-api-key: short-lived}}
  config: {request_format: openai_compatible_chat_completions, response_format: {type: json_object}}
case_groups:
  - id: triage
    description: Sorts tickets.
    applies_to: {task_type: qa, tags_any: [a], tags_all: [b]}
    evaluators:
      - {ref: "core/json-schema:1.0.0", dimension: format, blocking: true, weight: 2.5, config: {schema: false}}
    aggregation:
      dimensions:
        format: {method: min_score, blocking: true, weight: 0.0}
"""


def test_every_key_is_read_as_written(read):
    assert read.profile(EVERY_KEY).profile.model_dump(exclude_unset=True) == yaml_rs.loads(EVERY_KEY)


def test_yaml_json_and_a_mapping_give_the_same_profile(read):
    values = yaml_rs.loads(EVERY_KEY)
    from_json = read.profile(json.dumps(values, indent="\t"), name="profile.json").profile
    assert read.profile(EVERY_KEY).profile == from_json == read_profile(values).profile


def test_a_json_file_is_not_read_as_yaml(read):
    assert "not valid JSON" in read.profile(PROFILE, name="profile.json").problem.message


def test_defaults(read):
    profile = read.profile(PROFILE + "    aggregation: {dimensions: {correctness: {}}}").profile
    defaults, [group] = profile.defaults, profile.case_groups
    assert (defaults.max_attempts, defaults.request_timeout_secs, defaults.min_execution_score) == (2, 60, 0.85)
    assert defaults.fail_on_any_blocking_failure is True
    assert list(profile.persistence.model_dump().values()) == ["full", "failures_only", True]
    assert (profile.agent.http.method, profile.agent.config, profile.gate) == ("POST", {}, None)
    assert (group.evaluators[0].blocking, group.evaluators[0].weight, group.evaluators[0].config) == (False, 1, {})
    assert list(group.aggregation.dimensions["correctness"].model_dump().values()) == ["weighted_mean", False, 1]


@pytest.mark.parametrize("empty", ["defaults: {}\npersistence: {}", "defaults:\npersistence:\n"])
def test_an_empty_block_has_its_defaults(read, empty):
    assert read.profile(PROFILE + empty).profile == read.profile(PROFILE).profile


@pytest.mark.parametrize("score", [0, 1])
def test_the_ends_of_the_score_range_are_honoured(read, score):
    profile = read.profile(PROFILE + f"defaults: {{min_execution_score: {score}}}").profile
    assert profile.defaults.min_execution_score == score


@pytest.mark.parametrize("spelling", ["1.10", "1.0", "007", "1e3", "0x1F", "+2", "12e4567", "2024-01-02"])
def test_a_number_where_text_is_due_keeps_its_spelling(read, spelling):
    assert read.profile(PROFILE.replace("1.0.0", spelling, 1)).profile.profile_version == spelling


def test_spelling_is_kept_in_json_and_through_a_merge(read):
    text = json.dumps(yaml_rs.loads(PROFILE)).replace('"1.0.0"', "1.10")
    assert read.profile(text, name="profile.json").profile.profile_version == "1.10"
    merged = "x-base: &base {version: 2.50}\n" + PROFILE.replace("agent:\n", "agent:\n  <<: *base\n")
    assert read.profile(merged).profile.agent.version == "2.50"


def test_extension_keys_are_ignored_except_in_free_form_blocks(read):
    text = "$schema: p.json\nx-owner: me\n" + PROFILE + "        x-why: 1\n        config: {x-kept: 1}\n"
    assert read.profile(text).profile.case_groups[0].evaluators[0].config == {"x-kept": 1}


def test_evaluator_paths_start_at_the_profile(read):
    assert read.profile(PROFILE).source.base_dir == read.folder
    assert read_profile(yaml_rs.loads(PROFILE)).source.base_dir == Path.cwd()


def test_a_mapping_is_not_changed():
    values = yaml_rs.loads(PROFILE) | {"profile_version": 3}
    before = json.dumps(values)
    assert read_profile(values, "agent.model=x").profile.profile_version == "3"
    assert json.dumps(values) == before
