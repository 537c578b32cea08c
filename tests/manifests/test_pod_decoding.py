"""The decoder shares what repeats, keeps no buffer, and survives any pod that has a uid."""

import json

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from monoceros.manifests import ManifestError, pod_kind
from monoceros.manifests.sharing import Memo
from tests.support.manifests import Y, container, group, pod_json, read_pod, task_groups

BUSY = {
    "labels": {"applicationId": "job"},
    "annotations": {Y + "user.info": '{"user":"sue","groups":["a"]}', **task_groups(group())},
    "containers": [container(cpu="2") | {"ports": [{"hostPort": 80}]}],
    "tolerations": [{"operator": "Exists"}],
    "volumes": [{"name": "v", "persistentVolumeClaim": {"claimName": "c"}}],
    "nodeName": "node-1",
}


def test_equal_parts_of_two_pods_are_one_object():
    first, second = (read_pod(metadata={"uid": uid}, **BUSY) for uid in "ab")
    for field in ("request", "labels", "constraints", "gang", "groups", "namespace", "node"):
        assert getattr(first, field) is getattr(second, field), field


def test_the_buffer_is_not_kept():
    buffer = bytearray(b"[%s]" % pod_json(**BUSY | {"labels": {"seen": "never-before"}}))
    pod = pod_kind().decode(msgspec.json.decode(buffer, type=list[msgspec.Raw])[0])
    buffer.clear()  # Raises BufferError while any view of it lives.
    assert pod.labels == {"seen": "never-before"}


def test_a_memo_is_bounded_by_the_size_of_its_texts():
    memo = Memo(len, limit_bytes=10_000)
    assert [memo["x" * size] for size in range(4_000, 4_100)] == list(range(4_000, 4_100))
    assert len(memo) <= 3


def test_an_unreadable_field_costs_only_itself():
    pod = read_pod(**BUSY, priority="high")
    assert "spec.priority" in pod.fault
    assert pod == msgspec.structs.replace(read_pod(**BUSY), fault=pod.fault)


@pytest.mark.parametrize("document", [b"", b"[]", b"{}", b'{"metadata":{"name":"p"}}'])
def test_an_object_without_a_uid_is_refused(document):
    with pytest.raises(ManifestError, match="not a pod"):
        pod_kind().decode(document)


def places(value, path=()):
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield (*path, key)
            yield from places(value[key], (*path, key))


TIMED = pod_json(metadata={"creationTimestamp": "2024-01-01T00:00:00Z"}, **BUSY)
PLACES = [at for at in places(json.loads(TIMED)) if at not in [("metadata",), ("metadata", "uid")]]
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False),
    lambda inner: st.text() | st.lists(inner) | st.dictionaries(st.text(), inner),
    max_leaves=3,
)


@settings(derandomize=True, deadline=None, max_examples=200, database=None)
@given(st.sampled_from(PLACES), JSON)
def test_no_value_in_any_field_raises(place, value):
    manifest = parent = json.loads(TIMED)
    for key in place[:-1]:
        parent = parent[key]
    parent[place[-1]] = value
    pod = pod_kind().decode(json.dumps(manifest).encode())
    assert pod.uid == "uid-1"
    assert ("pods", 1) in pod.request
