"""Nodes, namespaces, PriorityClasses and disruption budgets."""

import json

import pytest

from monoceros.manifests import (
    DISRUPTION_BUDGETS,
    NAMESPACES,
    NODES,
    PRIORITY_CLASSES,
    ManifestError,
)
from monoceros.model.cluster import Namespace, Node, Taint
from monoceros.model.constraints import Selector
from tests.support.manifests import Y


def read(kind, metadata=None, **parts):
    manifest = {"metadata": {"name": "x", **(metadata or {})}, **parts}
    return kind.decode(json.dumps(manifest).encode())


def annotated(kind, annotations):
    return read(kind, {"annotations": {Y + key: value for key, value in annotations.items()}})


def test_node():
    node = read(
        NODES,
        {"uid": "u", "labels": {"zone": "a"}},
        spec={"unschedulable": True, "taints": [{"key": "k", "effect": "NoExecute"}]},
        status={"allocatable": {"cpu": "3920m", "memory": "1Ki", "hugepages-1Gi": "0"}},
    )
    capacity = (("memory", 1024), ("vcore", 3920))
    assert node == Node("x", capacity, "u", {"zone": "a"}, (Taint("k", "", "NoExecute"),), True)


def test_node_keeps_the_capacity_that_can_be_read():
    node = read(NODES, status={"allocatable": {"cpu": "1", "example.com/x": "1e40"}})
    assert node.capacity == (("vcore", 1000),)


def test_an_unreadable_object_names_the_place():
    with pytest.raises(ManifestError, match=r"\$\.spec\.taints"):
        read(NODES, spec={"taints": 3})


def test_namespace_annotations():
    annotations = {
        "namespace.quota": '{"cpu": "1.5", "nvidia.com/gpu": "0"}',
        "namespace.max.memory": "1Gi",
        "namespace.guaranteed": '{"memory": "1Ki"}',
        "namespace.maxApps": "3",
        "parentqueue": "root.teams",
    }
    quota = (("nvidia.com/gpu", 0), ("vcore", 1500))
    expected = Namespace("x", {}, quota, (("memory", 1024),), 3, "root.teams")
    assert annotated(NAMESPACES, annotations) == expected


def test_deprecated_quota_annotations_count_when_alone():
    namespace = annotated(NAMESPACES, {"namespace.max.cpu": "2", "namespace.max.memory": "1Ki"})
    assert namespace.quota == (("memory", 1024), ("vcore", 2000))


@pytest.mark.parametrize(
    "text", ["cpu=1", '{"cpu": 1}', '{"cpu": "-1"}', '{"cpu": "0"}', '{"cpu": "1", "a": "?"}', "-1"]
)
def test_unusable_namespace_annotations_are_empty(text):
    names = ("namespace.quota", "namespace.guaranteed", "namespace.maxApps")
    assert annotated(NAMESPACES, dict.fromkeys(names, text)) == Namespace("x")


@pytest.mark.parametrize(("text", "allowed"), [("false", False), ("False", True), ("true", True)])
def test_priority_class_opts_out_with_exactly_false(text, allowed):
    assert annotated(PRIORITY_CLASSES, {"allow-preemption": text}).allow_preemption is allowed


def test_budget_with_an_empty_selector_differs_from_one_with_none():
    every = read(DISRUPTION_BUDGETS, spec={"selector": {}}, status={"disruptionsAllowed": 2})
    assert (every.selector, every.allowed) == (Selector(), 2)
    assert read(DISRUPTION_BUDGETS).selector is None
