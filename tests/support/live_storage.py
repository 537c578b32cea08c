"""Manifests of volumes and devices, and stand-ins for a provisioner and a device allocator."""

from monoceros.manifests.storage import SELECTED_NODE
from monoceros.sandbox.objects import manifest, pod
from tests.support.live import wait_for

DRIVER = "csi.example.com"


def storage_class(name="local", provisioner="kubernetes.io/no-provisioner", **fields):
    fields |= {"provisioner": provisioner, "volumeBindingMode": "WaitForFirstConsumer"}
    return manifest("storage.k8s.io/v1", "StorageClass", name, **fields)


def on_host(host):
    need = {"key": "kubernetes.io/hostname", "operator": "In", "values": [host]}
    return {"nodeSelectorTerms": [{"matchExpressions": [need]}]}


def volume(name, host="", storage_class="local", mode="ReadWriteOnce", **spec):
    spec |= {
        "storageClassName": storage_class,
        "accessModes": [mode],
        "capacity": {"storage": "1Gi"},
        "csi": {"driver": DRIVER, "volumeHandle": name},
    }
    if host:
        spec["nodeAffinity"] = {"required": on_host(host)}
    return manifest("v1", "PersistentVolume", name, spec=spec)


def claim(name, storage_class="local", mode="ReadWriteOnce"):
    spec = {
        "storageClassName": storage_class,
        "accessModes": [mode],
        "resources": {"requests": {"storage": "1Gi"}},
    }
    return manifest("v1", "PersistentVolumeClaim", name, spec=spec)


def pod_using(name, claim_name, **fields):
    volumes = [{"name": "data", "persistentVolumeClaim": {"claimName": claim_name}}]
    return pod(name, volumes=volumes, **fields)


def provision(cluster, claim_name, host=""):
    """Waits until a node is selected for the claim, makes its volume, and returns the node."""

    def selected():
        stored = cluster.api.get("PersistentVolumeClaim", claim_name)
        return stored and SELECTED_NODE in stored["metadata"].get("annotations", {}) and stored

    stored = wait_for(selected, f"a node to be selected for {claim_name}")
    node = stored["metadata"]["annotations"][SELECTED_NODE]
    reference = {key: stored["metadata"][key] for key in ("namespace", "name", "uid")}
    storage_class = stored["spec"]["storageClassName"]
    cluster.create(volume(f"for-{claim_name}", host or node, storage_class, claimRef=reference))
    return node


def device_claim(name, namespace="default"):
    request = {"name": "gpu", "exactly": {"deviceClassName": "gpu"}}
    spec = {"devices": {"requests": [request]}}
    return manifest("resource.k8s.io/v1", "ResourceClaim", name, namespace, spec=spec)


def allocate(cluster, claim_name, node):
    result = {"request": "gpu", "driver": "gpu.example.com", "pool": node, "device": "gpu-0"}
    named = {"key": "metadata.name", "operator": "In", "values": [node]}
    allocation = {
        "devices": {"results": [result]},
        "nodeSelector": {"nodeSelectorTerms": [{"matchFields": [named]}]},
    }
    status = {"status": {"allocation": allocation}}
    cluster.api.patch("ResourceClaim", claim_name, status, subresource="status")
