"""Kubernetes objects as a workload."""

import json

import pytest
import yaml

NODE = {"kind": "Node", "metadata": {"name": "n1"}, "status": {"allocatable": {"cpu": "4"}}}


def pod(name, cpu=1, metadata=(), status=(), **spec):
    containers = [{"name": "main", "resources": {"requests": {"cpu": cpu}}}]
    return {
        "kind": "Pod",
        "metadata": {"name": name, **dict(metadata)},
        "spec": {"containers": containers, **spec},
        "status": dict(status),
    }


def lasting(duration):
    return {"annotations": {"monoceros.io/duration": duration}}


def listed(*items):
    return yaml.safe_dump({"apiVersion": "v1", "kind": "List", "items": list(items)})


def test_job_runs_its_completions_a_few_at_a_time(simulator):
    job = """
        apiVersion: batch/v1
        kind: Job
        metadata: {name: work}
        spec:
          completions: 5
          parallelism: 2
          template:
            spec:
              containers:
                - name: main
                  command: [sh, -c, "echo start; sleep 30"]
                  resources: {limits: {cpu: 1}}
        """

    result = simulator.json(json.dumps(NODE), job)

    assert (result["pods"]["finished"], result["makespan_s"]) == (5, 90)
    assert result["utilisation"]["cpu"] == pytest.approx(150 / 360, abs=1e-6)
    assert any("sleep" in text for text in result["assumptions"])


@pytest.mark.parametrize(
    ("script", "deadline_s", "lasts_s"),
    [
        ("sleep 30", 60, 30),
        ("sleep 1h", 60, 60),
        ("while true; do sleep 5; done", None, 3600),
        ("until nc -z db 5432\ndo\n  sleep 2\ndone; train", 60, 60),
    ],
)
def test_sleep_counts_outside_a_loop_and_up_to_the_deadline(simulator, script, deadline_s, lasts_s):
    sleeper = pod("sleeper", activeDeadlineSeconds=deadline_s)
    sleeper["spec"]["containers"][0]["command"] = ["sh", "-c", script]

    assert simulator.json(None, listed(NODE, sleeper))["makespan_s"] == lasts_s


def test_pods_that_differ_only_in_labels_each_get_their_own_reason(simulator):
    node = NODE | {"metadata": {"name": "n1", "labels": {"zone": "a"}}}
    term = {"topologyKey": "zone", "labelSelector": {"matchLabels": {"app": "noisy"}}}
    repels = {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}
    daemon = {"ownerReferences": [{"kind": "DaemonSet", "name": "agent", "controller": True}]}
    agent = pod("agent", 1, daemon, nodeName="n1", affinity=repels)
    pods = pod("noisy", 4, {"labels": {"app": "noisy"}}), pod("quiet", 4)

    noisy, quiet = simulator.json(None, listed(node, agent, *pods))["never_ran"]

    assert "anti-affinity" in noisy["reason"]
    assert "too little vcore" in quiet["reason"]


def test_export_of_a_cluster_is_both_nodes_and_workload(simulator):
    created = {"creationTimestamp": "2024-03-01T09:00:00Z"}
    ended = {"state": {"terminated": {"finishedAt": "2024-03-01T09:02:00Z"}}}
    done = {"phase": "Succeeded", "startTime": "2024-03-01T09:01:00Z", "containerStatuses": [ended]}
    daemon = {"ownerReferences": [{"kind": "DaemonSet", "name": "agent", "controller": True}]}
    export = listed(
        NODE,
        pod("agent", 2, created | daemon, nodeName="n1"),
        pod("done", 2, created, done, nodeName="n1"),
        pod("pending", 2, created),
    )

    result = simulator.json(None, export, flags=("--default-duration", "10m"))

    assert (result["pods"]["total"], result["wait_s"]["max"], result["makespan_s"]) == (2, 60, 660)


def test_priority_comes_from_the_class_in_the_file(simulator):
    urgent = {"kind": "PriorityClass", "metadata": {"name": "urgent"}, "value": 100}
    pods = pod("slow", 4, lasting("1h")), pod("quick", 4, lasting(10), priorityClassName="urgent")

    assert simulator.json(None, listed(NODE, urgent, *pods))["wait_s"]["max"] == 10


def test_constraints_are_honoured(simulator):
    result = simulator.json(None, listed(NODE, pod("picky", nodeSelector={"disk": "fast"})))

    assert "disk" in result["never_ran"][0]["reason"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("kind: Pod\nmetadata: [", "not valid YAML"),
        ('{"kind": "Pod" "x"}', "line 1, column 16: not valid JSON"),
        ("kind: Pod\nx: " + "[" * 200 + "]" * 200, "nested more than 100 deep"),
        (listed(pod("p", "lots")), "Pod p:"),
        (listed(pod("p", metadata=lasting("soon"))), "Pod p: 'soon' is not seconds"),
        (listed(pod("p")), "has no nodes"),
        (
            "kind: Pod\na0: &a0 [x, x]\n"
            + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40)),
            "aliases",
        ),
    ],
    ids=lambda value: value[:20],
)
def test_bad_file_is_refused_with_its_cause(simulator, text, message):
    assert message in simulator.error(None, text)
