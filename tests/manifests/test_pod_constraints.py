"""Where a pod may run, and where it would rather."""

from monoceros.model.constraints import (
    UNCONSTRAINED,
    HostPort,
    NodeTerm,
    PodTerm,
    Preferences,
    Requirement,
    Selector,
    Spread,
    Toleration,
)
from tests.support.manifests import container, read_pod

REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"


def constraints(**parts):
    pod = read_pod(**parts)
    assert pod.fault == ""
    return pod.constraints


def selector(*requirements):
    return Selector(tuple(Requirement(key, op, (value,)) for key, op, value in requirements))


def anti_affinity(labels=None, **term):
    rules = {"podAntiAffinity": {REQUIRED: [{"topologyKey": "zone", **term}]}}
    return constraints(labels=labels, affinity=rules).anti_affinity[0]


def test_ordinary_volumes_and_ports_constrain_nothing():
    found = constraints(
        containers=[container() | {"ports": [{"containerPort": 80}]}],
        volumes=[{"name": "scratch", "emptyDir": {}}, {"name": "token", "projected": {}}],
        affinity={},
    )
    assert found == UNCONSTRAINED


def test_selectors_and_tolerations():
    term = {"matchExpressions": [{"key": "cores", "operator": "Gt", "values": ["4"]}]}
    found = constraints(
        nodeSelector={"b": "2", "a": "1"},
        affinity={"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": [term, {}]}}},
        tolerations=[{"operator": "Exists"}, {"key": "k", "value": "v", "effect": "NoExecute"}],
    )
    assert found.node_selector == (("a", "1"), ("b", "2"))
    assert found.node_affinity == (NodeTerm((Requirement("cores", "Gt", ("4",)),)), NodeTerm())
    assert found.tolerations == (
        Toleration(operator="Exists"),
        Toleration("k", "Equal", "v", "NoExecute"),
    )


def test_host_ports_are_those_of_containers_that_stay():
    def listening(port, **fields):
        return container(f"c{port}") | {"ports": [{"hostPort": port, **fields}]}

    found = constraints(
        containers=[listening(53, protocol="UDP", hostIP="10.0.0.1")],
        initContainers=[listening(81), listening(82) | {"restartPolicy": "Always"}],
    )
    assert found.host_ports == (HostPort(53, "UDP", "10.0.0.1"), HostPort(82))


def test_only_a_daemon_set_pod_has_a_required_node():
    term = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": ["n1"]}]}
    affinity = {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": [term]}}}
    owned = {"ownerReferences": [{"kind": "DaemonSet", "controller": True}]}
    assert constraints(affinity=affinity, metadata=owned).required_node == "n1"
    assert constraints(affinity=affinity).required_node == ""


def test_a_term_is_in_the_pods_namespace_unless_it_says_otherwise():
    assert anti_affinity() == PodTerm("zone", None, ("team",))
    assert anti_affinity(namespaces=["b", "a"]).namespaces == ("a", "b")
    everywhere = anti_affinity(labelSelector={}, namespaceSelector={})
    assert everywhere == PodTerm("zone", Selector(), (), Selector())


def test_label_keys_narrow_a_term_by_the_pods_own_labels():
    keys = {"matchLabelKeys": ["job", "absent"], "mismatchLabelKeys": ["tenant"]}
    for job in ("j1", "j2"):
        term = anti_affinity({"job": job, "tenant": "t"}, labelSelector={}, **keys)
        assert term.selector == selector(("job", "In", job), ("tenant", "NotIn", "t"))


def test_label_keys_that_the_api_server_has_merged_stand():
    merged = {"matchExpressions": [{"key": "job", "operator": "In", "values": ["old"]}]}
    term = anti_affinity({"job": "new"}, labelSelector=merged, matchLabelKeys=["job"])
    assert term.selector == selector(("job", "In", "old"))


def test_spread_with_every_field():
    spread = {
        "topologyKey": "zone",
        "maxSkew": 2,
        "whenUnsatisfiable": "DoNotSchedule",
        "labelSelector": {"matchLabels": {"app": "a"}},
        "matchLabelKeys": ["hash"],
        "minDomains": 3,
        "nodeAffinityPolicy": "Ignore",
        "nodeTaintsPolicy": "Honor",
    }
    found = constraints(labels={"hash": "h"}, topologySpreadConstraints=[spread])
    matching = selector(("app", "In", "a"), ("hash", "In", "h"))
    assert found.spread == (Spread("zone", 2, matching, 3, False, True),)
    assert found.preferences is None


def test_preferences_are_kept_apart_from_requirements():
    pods = {PREFERRED: [{"weight": 7, "podAffinityTerm": {"topologyKey": "zone"}}]}
    found = constraints(
        affinity={
            "nodeAffinity": {PREFERRED: [{"weight": 3, "preference": {}}]},
            "podAffinity": pods,
            "podAntiAffinity": pods,
        },
        topologySpreadConstraints=[
            {"topologyKey": "rack", "maxSkew": 1, "whenUnsatisfiable": "ScheduleAnyway"}
        ],
    )
    term = PodTerm("zone", None, ("team",))
    assert found.preferences == Preferences(
        ((3, NodeTerm()),), ((7, term), (-7, term)), (Spread("rack"),)
    )
    assert (found.node_affinity, found.affinity, found.spread) == (None, (), ())


def test_volume_claims_are_named_once():
    claim = {"persistentVolumeClaim": {"claimName": "data"}}
    found = constraints(
        volumes=[{"name": "a", **claim}, {"name": "b", **claim}, {"name": "tmp", "ephemeral": {}}]
    )
    assert (found.volume_claims, found.ephemeral_claims) == (("data",), ("p-tmp",))


def test_device_claims_made_from_templates_are_named_by_the_status():
    templated = [{"name": n, "resourceClaimTemplateName": "t"} for n in ("made", "needless", "due")]
    statuses = [{"name": "made", "resourceClaimName": "p-made-x"}, {"name": "needless"}]
    found = constraints(
        resourceClaims=[{"name": "own", "resourceClaimName": "gpu"}, *templated],
        status={"resourceClaimStatuses": statuses},
    )
    assert found.device_claims == ("gpu", "p-made-x", "")


def test_an_inline_disk_counts_against_the_driver_that_replaced_its_plugin():
    azure = {"name": "d", "azureDisk": {"diskName": "x", "diskURI": "/disks/x"}}
    [disk] = constraints(volumes=[azure, {"name": "e", "emptyDir": {}}]).inline_disks
    assert (disk.names, disk.driver, disk.handle) == ((), "disk.csi.azure.com", "/disks/x")


def test_what_cannot_be_honoured_is_named():
    assert "'Gt'" in constraints(tolerations=[{"key": "k", "operator": "Gt"}]).unsupported
