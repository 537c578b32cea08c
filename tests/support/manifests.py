"""Pod manifests for the tests of the decoder."""

import json

from monoceros.manifests import pod_kind

Y = "yunikorn.apache.org/"


def container(name="main", **requests):
    return {"name": name, "image": "pause", "resources": {"requests": requests}}


def pod_json(*, labels=None, annotations=None, metadata=None, status=None, **spec):
    manifest = {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {
            "uid": "uid-1",
            "name": "p",
            "namespace": "team",
            "resourceVersion": "7",
            "labels": labels,
            "annotations": annotations,
            **(metadata or {}),
        },
        "spec": {"schedulerName": "yunikorn", "containers": [container()], **spec},
        "status": status or {},
    }
    return json.dumps(manifest).encode()


def read_pod(**parts):
    return pod_kind().decode(pod_json(**parts))


def task_groups(*groups, parameters=None):
    annotations = {Y + "task-groups": json.dumps(groups)}
    if parameters is not None:
        annotations[Y + "schedulingPolicyParameters"] = parameters
    return annotations


def group(name="workers", members=2, resources=None, **fields):
    return {"name": name, "minMember": members, "minResource": resources or {"cpu": "1"}, **fields}
