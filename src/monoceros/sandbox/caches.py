"""Waiting until the API server acts on what it has stored.

Admission and authorization read caches, one for each kind, that trail the store. Each sees its
kind's changes in order, so once a marker has taken effect, so has every change made before it.
A marker has a name of its own and matches nothing else, so it does no harm while it lingers.

Only the kinds in `_WAITS` are covered. A LimitRange or a default StorageClass would need an entry.
"""

import contextlib
import secrets
import time
from collections.abc import Callable, Iterator
from functools import partial

from monoceros.sandbox import objects
from monoceros.sandbox.api import Api, ApiError, Manifest
from monoceros.sandbox.errors import SandboxError

_HOME = "kube-public"
_RBAC = "rbac.authorization.k8s.io/v1"
_TIMEOUT_S = 120


def catch_up(api: Api, *plurals: str) -> None:
    """Return once every change to these kinds, such as `priorityclasses`, is in force."""
    for kinds, wait in _WAITS.items():
        if not set(kinds).isdisjoint(plurals):
            wait(api, f"marker-{secrets.token_hex(4)}")


def _webhooks(kind: str, api: Api, marker: str) -> None:
    rule = {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"]}
    webhook = {
        "name": f"{marker}.sandbox.monoceros.io",
        "clientConfig": {"service": {"namespace": _HOME, "name": marker}},  # There is none.
        "rules": [rule | {"resources": ["podtemplates"]}],
        "objectSelector": {"matchLabels": {"marker": marker}},
        "sideEffects": "None",
        "admissionReviewVersions": ["v1"],
    }
    template = {"spec": objects.pod(marker)["spec"]}
    probe = objects.manifest("v1", "PodTemplate", marker, _HOME, template=template)
    probe["metadata"]["labels"] = {"marker": marker}
    version = "admissionregistration.k8s.io/v1"
    with _existing(api, objects.manifest(version, kind, marker, webhooks=[webhook])):
        _wait(kind, lambda: "failed calling webhook" in _refusal(api, probe))


def _priority_classes(api: Api, marker: str) -> None:
    probe = objects.pod(marker, namespace=_HOME, priorityClassName=marker)
    with _existing(api, objects.priority_class(marker, 0)):
        _wait("PriorityClass", lambda: "no PriorityClass" not in _refusal(api, probe))


def _namespaces(api: Api, marker: str) -> None:
    """A new namespace would prove nothing, as one that the cache lacks is read from the store."""
    probe = objects.pod(marker, namespace=_HOME)

    def enforce(level: str | None) -> None:
        labels = {"pod-security.kubernetes.io/enforce": level}
        api.patch("Namespace", _HOME, {"metadata": {"labels": labels}})
        _wait("Namespace", lambda: ("PodSecurity" in _refusal(api, probe)) == bool(level))

    enforce("restricted")
    enforce(None)


def _roles(kind: str, namespace: str, api: Api, marker: str) -> None:
    rules = [{"apiGroups": [""], "resources": [marker], "verbs": ["get"]}]
    grant = {"subjects": [{"kind": "User", "name": marker}]}
    binding = objects.manifest(
        _RBAC, f"{kind}Binding", marker, namespace, roleRef={"kind": kind, "name": marker}, **grant
    )
    wish = {"verb": "get", "resource": marker, "namespace": _HOME}
    question = {"user": marker, "resourceAttributes": wish}
    review = objects.manifest("authorization.k8s.io/v1", "SubjectAccessReview", "", spec=question)
    role = objects.manifest(_RBAC, kind, marker, namespace, rules=rules)
    with _existing(api, role), _existing(api, binding):
        _wait(kind, lambda: api.create(review)["status"]["allowed"])


# Webhooks come first, as one that lingers could refuse the other probes.
_WAITS: dict[tuple[str, ...], Callable[[Api, str], None]] = {
    ("mutatingwebhookconfigurations",): partial(_webhooks, "MutatingWebhookConfiguration"),
    ("validatingwebhookconfigurations",): partial(_webhooks, "ValidatingWebhookConfiguration"),
    ("priorityclasses",): _priority_classes,
    ("namespaces",): _namespaces,
    ("clusterroles", "clusterrolebindings"): partial(_roles, "ClusterRole", ""),
    ("roles", "rolebindings"): partial(_roles, "Role", _HOME),
}


@contextlib.contextmanager
def _existing(api: Api, manifest: Manifest) -> Iterator[None]:
    api.create(manifest)
    try:
        yield
    finally:
        api.delete(manifest["kind"], manifest["metadata"]["name"], _HOME)


def _refusal(api: Api, manifest: Manifest) -> str:
    """Why the object would not be created, or nothing if it would."""
    try:
        api.create(manifest, dry_run=True)
    except ApiError as error:
        return error.message
    return ""


def _wait(kind: str, in_force: Callable[[], bool]) -> None:
    deadline = time.monotonic() + _TIMEOUT_S
    while not in_force():
        if time.monotonic() > deadline:
            raise SandboxError(f"a change to a {kind} was not in force after {_TIMEOUT_S} s")
        time.sleep(0.01)
