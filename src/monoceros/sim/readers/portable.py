"""Turns a pod that a real cluster has seen into one that the virtual cluster can be given anew."""

from msgspec.structs import replace

from monoceros.model.pod import Pod

STORAGE_ASSUMPTION = "Volumes and devices are always ready, on every node"


def has_storage(pod: Pod) -> bool:
    needs = pod.constraints
    return bool(needs.volume_claims or needs.ephemeral_claims or needs.device_claims)


def as_submitted(pod: Pod) -> Pod:
    """Without what happened to it since, and without the storage that is not simulated."""
    constraints = pod.constraints
    if has_storage(pod):
        constraints = replace(constraints, volume_claims=(), ephemeral_claims=(), device_claims=())
    return replace(
        pod,
        node="",
        finished=False,
        delete_by_ms=0,
        gated=False,
        constraints=constraints,
        stamp=None,
        condition=None,
        nominated_node="",
        preempted=False,
    )


def as_background(pod: Pod) -> Pod:
    """It takes room on its node, and belongs to no queue."""
    return replace(as_submitted(pod), node=pod.node, ours=False)
