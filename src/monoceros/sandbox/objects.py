"""Short ways to write Kubernetes manifests."""

import json
from collections.abc import Mapping, Sequence

from monoceros.sandbox.api import Manifest

DURATION = "sandbox.monoceros.io/duration-seconds"
"""The annotation that tells the stand-in kubelets when a pod succeeds."""

IMAGE = "registry.k8s.io/pause:3.10"
"""Never pulled."""

Quantity = str | float


def manifest(
    api_version: str, kind: str, name: str, namespace: str = "", **fields: object
) -> Manifest:
    metadata = {"name": name, "namespace": namespace} if namespace else {"name": name}
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, **fields}


def namespace(
    name: str, *, labels: Mapping[str, str] = {}, annotations: Mapping[str, str] = {}
) -> Manifest:
    result = manifest("v1", "Namespace", name)
    result["metadata"] |= {"labels": dict(labels), "annotations": dict(annotations)}
    return result


def node(
    name: str,
    cpu: Quantity = 4,
    memory: Quantity = "16Gi",
    *,
    pods: int = 110,
    resources: Mapping[str, Quantity] = {},
    labels: Mapping[str, str] = {},
    **spec: object,
) -> Manifest:
    """A ready node. Other keywords are fields of its spec, such as `taints`."""
    capacity = _quantities({"cpu": cpu, "memory": memory, "pods": pods, **resources})
    status = {
        "capacity": capacity,
        "allocatable": dict(capacity),
        "conditions": [{"type": "Ready", "status": "True"}],
    }
    result = manifest("v1", "Node", name, spec=spec, status=status)
    result["metadata"]["labels"] = {"kubernetes.io/hostname": name, **labels}
    return result


def pod(
    name: str,
    cpu: Quantity = 1,
    memory: Quantity = "128Mi",
    *,
    namespace: str = "default",
    app: str = "",
    queue: str = "",
    scheduler: str = "yunikorn",
    duration_s: float | None = None,
    resources: Mapping[str, Quantity] = {},
    labels: Mapping[str, str] = {},
    annotations: Mapping[str, str] = {},
    **spec: object,
) -> Manifest:
    """Other keywords are fields of its spec, such as `nodeName` or `nodeSelector`."""
    container = {
        "name": "main",
        "image": IMAGE,
        "resources": {
            "requests": _quantities({"cpu": cpu, "memory": memory, **resources}),
            "limits": _quantities(resources),
        },
    }
    spec = {"schedulerName": scheduler, "restartPolicy": "Never", "containers": [container], **spec}
    result = manifest("v1", "Pod", name, namespace, spec=spec)
    identity = {key: value for key, value in (("applicationId", app), ("queue", queue)) if value}
    timing = {} if duration_s is None else {DURATION: str(duration_s)}
    result["metadata"] |= {
        "labels": identity | dict(labels),
        "annotations": timing | dict(annotations),
    }
    return result


def gang_annotations(
    group: str, members: int, cpu: Quantity = 1, memory: Quantity = "128Mi"
) -> dict[str, str]:
    """For each member of a gang with one task group."""
    size = _quantities({"cpu": cpu, "memory": memory})
    return {
        "yunikorn.apache.org/task-group-name": group,
        "yunikorn.apache.org/task-groups": json.dumps(
            [{"name": group, "minMember": members, "minResource": size}]
        ),
    }


def config_map(
    data: Mapping[str, str], name: str = "yunikorn-configs", namespace: str = "yunikorn"
) -> Manifest:
    return manifest("v1", "ConfigMap", name, namespace, data=dict(data))


def priority_class(name: str, value: int, **fields: object) -> Manifest:
    return manifest("scheduling.k8s.io/v1", "PriorityClass", name, "", value=value, **fields)


def cluster_role(name: str, rules: Sequence[Manifest]) -> Manifest:
    return manifest("rbac.authorization.k8s.io/v1", "ClusterRole", name, rules=list(rules))


def role_binding(user: str, cluster_role: str = "cluster-admin") -> Manifest:
    """Gives the user a ClusterRole in every namespace."""
    return manifest(
        "rbac.authorization.k8s.io/v1",
        "ClusterRoleBinding",
        f"{user}-{cluster_role}",
        subjects=[{"kind": "User", "name": user}],
        roleRef={"kind": "ClusterRole", "name": cluster_role},
    )


def _quantities(amounts: Mapping[str, Quantity]) -> dict[str, str]:
    return {name: str(amount) for name, amount in amounts.items()}
