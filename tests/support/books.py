"""Compares a live scheduler's books with the cluster, in millicores."""

from collections import Counter

from monoceros.config.quantity import parse_kubernetes
from tests.support.live import wait_for

PARTITION = "/ws/v1/partition/default"


def queues_yaml(**maxima):
    """Leaves under root that anybody may use, each with its maximum in cores."""
    leaves = ", ".join(
        f"{{name: {name}, resources: {{max: {{vcore: {cores}}}}}}}"
        for name, cores in maxima.items()
    )
    root = f"{{name: root, submitacl: '*', queues: [{leaves}]}}"
    return f"partitions: [{{name: default, queues: [{root}]}}]"


def bound(cluster):
    """The pods that hold room."""
    return [
        pod
        for pod in cluster.api.items("Pod")
        if "nodeName" in pod["spec"] and pod["status"]["phase"] not in ("Succeeded", "Failed")
    ]


def use_by_node(cluster):
    use = Counter()
    for pod in bound(cluster):
        for container in pod["spec"]["containers"]:
            cpu = container["resources"]["requests"]["cpu"]
            use[pod["spec"]["nodeName"]] += parse_kubernetes(cpu, milli=True)
    return use


def wait_bound_count(cluster, count):
    wait_for(lambda: len(bound(cluster)) >= count, f"{count} pods to be bound")


def wait_exact(cluster, scheduler):
    """Each node's books come to equal the cluster's. Gives the use of each node."""

    def exact():
        use = use_by_node(cluster)
        names = [node["metadata"]["name"] for node in cluster.api.items("Node")]
        books = {
            node["nodeID"]: sum(
                node.get(part, {}).get("vcore", 0) for part in ("allocated", "occupied")
            )
            for node in scheduler.get(f"{PARTITION}/nodes")
        }
        assert books == {name: use[name] for name in names}
        return [books]

    return wait_for(exact, "exact books")[0]


def metric(scheduler, name):
    """The sum of the samples whose line starts with this."""
    lines = scheduler.fetch("/metrics")[1].decode().splitlines()
    samples = [float(line.rpartition(" ")[2]) for line in lines if line.startswith(name)]
    assert samples, f"there is no metric {name}"
    return sum(samples)
