"""Volumes, devices and preferences end to end: `monoceros run` with the real controllers."""

import pytest

from tests.support.live import manifest, node, pod, stays, wait_for
from tests.support.live_storage import (
    DRIVER,
    allocate,
    claim,
    device_claim,
    pod_using,
    provision,
    storage_class,
    volume,
)

pytestmark = pytest.mark.cluster


def wait_told(cluster, name, words):
    def told():
        assert words in cluster.condition(name).get("message", "")
        return True

    wait_for(told, f"{name} to be told of {words!r}")


def test_two_pods_never_win_one_volume(cluster):
    cluster.plane.start_controllers("persistentvolume-binder")
    cluster.create(node("n1"), node("n2"), node("n3"), storage_class(), volume("first", "n2"))
    cluster.create(claim("a"), claim("b"), pod_using("a", "a"), pod_using("b", "b"))
    cluster.start_scheduler()

    winner = wait_for(lambda: next((name for name in "ab" if cluster.node_of(name)), None))
    loser = "b" if winner == "a" else "a"
    assert cluster.node_of(winner) == "n2"
    assert cluster.api.get("PersistentVolumeClaim", winner)["spec"]["volumeName"] == "first"
    wait_told(cluster, loser, f"no free volume for claim {loser}")

    cluster.create(volume("second", "n3"))
    assert cluster.wait_bound(loser) == "n3"


def test_volumes_are_provisioned_in_an_allowed_zone_before_the_bind(cluster):
    cluster.plane.start_controllers("persistentvolume-binder", "ephemeral-volume")
    zone = {"matchLabelExpressions": [{"key": "zone", "values": ["b"]}]}
    cluster.create(node("n1", labels={"zone": "a"}), node("n2", labels={"zone": "b"}))
    cluster.create(storage_class("cloud", DRIVER, allowedTopologies=[zone]), claim("data", "cloud"))
    cluster.start_scheduler()
    template = {"volumeClaimTemplate": {"spec": claim("", "cloud")["spec"]}}
    cluster.create(pod("scratch", volumes=[{"name": "tmp", "ephemeral": template}]))
    cluster.create(pod_using("reader", "data"), pod_using("writer", "data"))

    assert provision(cluster, "scratch-tmp") == "n2"
    assert cluster.wait_bound("scratch") == "n2"
    assert cluster.node_of("reader") is cluster.node_of("writer") is None
    assert provision(cluster, "data") == "n2"
    assert cluster.wait_bound("reader") == cluster.wait_bound("writer") == "n2"


def test_a_volume_that_never_binds_times_out_and_frees_the_room(cluster):
    cluster.configure(settings={"service.volumeBindTimeout": "2s"})
    cluster.create(node("n1", cpu=1), storage_class("cloud", DRIVER), claim("data", "cloud"))
    cluster.start_scheduler()
    cluster.create(pod_using("stuck", "data"))
    wait_for(
        lambda: cluster.api.get("PersistentVolumeClaim", "data")["metadata"].get("annotations")
    )

    cluster.create(pod("next"))
    assert cluster.wait_bound("next") == "n1"
    assert cluster.node_of("stuck") is None
    wait_for(lambda: any("timed out" in event["message"] for event in cluster.events("stuck")))


def test_exclusive_claims_and_attach_limits_hold_pods_until_the_user_ends(cluster):
    cluster.plane.start_controllers("persistentvolume-binder")
    driver = {"name": DRIVER, "nodeID": "n1", "allocatable": {"count": 1}}
    bound = claim("plain")
    bound["spec"]["volumeName"] = "plain"
    cluster.create(node("n1"), storage_class(), volume("plain"), bound)
    cluster.create(manifest("storage.k8s.io/v1", "CSINode", "n1", spec={"drivers": [driver]}))
    cluster.create(volume("sole", mode="ReadWriteOncePod"), claim("sole", mode="ReadWriteOncePod"))
    cluster.start_scheduler()
    cluster.create(pod_using("first", "sole"))
    cluster.wait_bound("first")

    cluster.create(pod_using("second", "sole"))
    wait_told(cluster, "second", "ReadWriteOncePod")
    cluster.finish("first")
    cluster.wait_bound("second")

    cluster.create(pod_using("third", "plain"))
    wait_told(cluster, "third", f"no more volumes of {DRIVER}")
    cluster.finish("second")
    cluster.wait_bound("third")


def test_a_pod_waits_for_its_devices_then_goes_to_them_and_has_them_reserved(cluster):
    cluster.create(node("n1"), node("n2"), device_claim("gpu"))
    cluster.start_scheduler()
    stored = cluster.create(pod("p", resourceClaims=[{"name": "gpu", "resourceClaimName": "gpu"}]))
    wait_told(cluster, "p", "ResourceClaim gpu is not allocated")
    stays(lambda: cluster.node_of("p") is None, for_s=0.3)

    allocate(cluster, "gpu", "n2")
    assert cluster.wait_bound("p") == "n2"
    users = cluster.api.get("ResourceClaim", "gpu")["status"]["reservedFor"]
    assert users == [{"resource": "pods", "name": "p", "uid": stored["metadata"]["uid"]}]


def test_preferences_rank_ahead_of_the_node_policy(cluster):
    spot = {"key": "spot", "effect": "PreferNoSchedule"}
    cluster.create(node("n1", taints=[spot]), node("n2"), node("n3", labels={"disk": "ssd"}))
    cluster.create(pod("busy", cpu=2, nodeName="n3"))
    cluster.start_scheduler()
    fast = {"matchExpressions": [{"key": "disk", "operator": "In", "values": ["ssd"]}]}
    terms = {"preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 1, "preference": fast}]}
    cluster.create(pod("choosy", affinity={"nodeAffinity": terms}), pod("plain"))
    assert (cluster.wait_bound("choosy"), cluster.wait_bound("plain")) == ("n3", "n2")
