"""A pod's constraints: those of `constraints.py`, with its ports, required node and volumes."""

import msgspec
from msgspec.structs import replace

from monoceros.manifests.constraints import Placing, read_constraints
from monoceros.manifests.disks import read_disk
from monoceros.manifests.kind import Wire
from monoceros.manifests.pod_wire import PodManifest, Spec, Status, Volume
from monoceros.manifests.sharing import Memo, shared
from monoceros.model.constraints import Constraints, HostPort

_encode = msgspec.json.Encoder().encode


class _RawPlacing(Wire):
    """Encodes to the JSON of `_Context`."""

    node_selector: msgspec.Raw
    tolerations: msgspec.Raw
    affinity: msgspec.Raw
    topology_spread_constraints: msgspec.Raw
    namespace: str
    labels: dict[str, str] | None = None


class _Context(Placing):
    namespace: str = ""
    labels: dict[str, str] | None = None


def read_pod_constraints(
    manifest: PodManifest, labels: dict[str, str], daemon: bool
) -> Constraints:
    spec = manifest.spec
    placing = _RawPlacing(
        spec.node_selector,
        spec.tolerations,
        spec.affinity,
        spec.topology_spread_constraints,
        manifest.metadata.namespace,
    )
    text = _encode(placing)
    if b'atchLabelKeys"' in text:  # Labels differ more than anything else, and seldom matter.
        placing.labels = labels
        text = _encode(placing)
    common = constraints = _constraints[text]
    if ports := _host_ports(spec):
        constraints = replace(constraints, host_ports=ports)
    if daemon:
        constraints = replace(constraints, required_node=_required_node(constraints))
    if spec.volumes:
        constraints = _with_volumes(constraints, manifest.metadata.name, spec.volumes)
    if spec.resource_claims:
        constraints = replace(constraints, device_claims=_device_claims(spec, manifest.status))
    return common if constraints is common else shared(constraints)


def _host_ports(spec: Spec) -> tuple[HostPort, ...]:
    containers = spec.containers or ()
    if spec.init_containers:
        containers += tuple(c for c in spec.init_containers if c.restart_policy == "Always")
    ports: tuple[HostPort, ...] = ()
    for container in containers:
        for port in container.ports or ():
            if port.host_port > 0:
                ip = port.host_ip or "0.0.0.0"
                ports += (HostPort(port.host_port, port.protocol or "TCP", ip),)
    return ports


def _required_node(constraints: Constraints) -> str:
    for term in constraints.node_affinity or ():
        for field in term.fields:
            if field.key == "metadata.name" and field.operator == "In" and field.values:
                return shared(field.values[0])
    return ""


def _with_volumes(constraints: Constraints, pod: str, volumes: tuple[Volume, ...]) -> Constraints:
    for volume in volumes:
        if volume.persistent_volume_claim:
            claim = volume.persistent_volume_claim.claim_name
            if claim not in constraints.volume_claims:
                claims = (*constraints.volume_claims, claim)
                constraints = replace(constraints, volume_claims=claims)
        elif volume.ephemeral:
            claims = (*constraints.ephemeral_claims, f"{pod}-{volume.name}")
            constraints = replace(constraints, ephemeral_claims=claims)
        elif disk := read_disk(volume):
            constraints = replace(constraints, inline_disks=(*constraints.inline_disks, disk))
    return constraints


def _device_claims(spec: Spec, status: Status) -> tuple[str, ...]:
    made = {each.name: each.resource_claim_name for each in status.resource_claim_statuses or ()}
    names = (
        claim.resource_claim_name or made.get(claim.name, "")
        for claim in spec.resource_claims or ()
    )
    # A status without a name says that the template needed no claim.
    return tuple(dict.fromkeys(name for name in names if name is not None))


def _read(document: bytes) -> Constraints:
    context = msgspec.json.decode(document, type=_Context)
    return shared(read_constraints(context, shared(context.namespace), context.labels or {}))


_constraints = Memo(_read)
