"""The shapes of /ws/v1/config."""

import json
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from monoceros.config import load_queues
from monoceros.config.render import config_json, config_yaml

RECORDED = Path(__file__).parents[3] / "shared" / "cases" / "rest-replies.jsonl"


def test_json_shows_the_inserted_root_and_values_as_written():
    loaded = load_queues(
        "partitions: [{preemption: {enabled: no}, queues: [{name: A, submitacl: '*'}]}]"
    )
    empty = {"Resources": {}, "ChildTemplate": {"Resources": {}}}
    child = {"Name": "A", "SubmitACL": "*", **empty}
    assert config_json(loaded, {})["Partitions"] == [
        {
            "Name": "default",
            "Queues": [{"Name": "root", "Parent": True, "Queues": [child], **empty}],
            "Preemption": {"Enabled": False},
            "NodeSortPolicy": {"Type": ""},
            "UserGroupResolver": {},
        }
    ]


@settings(derandomize=True, database=None, deadline=None, max_examples=300)
@given(st.text("a0 .:#-'\"\\\n\t*<~,[é\x85\x1b", max_size=5))
def test_any_text_reads_back_from_the_yaml(text):
    written = {"partitions": [{"queues": [{"name": "a", "properties": {text: text}}]}]}
    loaded = load_queues(json.dumps(written))
    again = load_queues(config_yaml(loaded, {}).partition("\nchecksum")[0])
    assert again.document.partitions == loaded.document.partitions


@pytest.mark.skipif(not RECORDED.exists(), reason="the replies recorded from YuniKorn are absent")
def test_both_shapes_equal_yunikorns():
    rows = [json.loads(line) for line in RECORDED.read_text().splitlines()]
    as_json, as_yaml = (row["body"] for row in rows if row["route"] == "/ws/v1/config")
    loaded = load_queues(next(row["request_body"] for row in rows if row.get("request_body")))
    assert config_json(loaded, as_json["Extra"]) == as_json
    assert config_yaml(loaded, as_json["Extra"]) == as_yaml
