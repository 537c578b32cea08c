"""The control plane and its stand-in kubelets behave as the other tests assume."""

import pytest

from tests.support.live import (
    ApiError,
    manifest,
    namespace,
    node,
    pod,
    priority_class,
    stays,
    wait_for,
)

pytestmark = pytest.mark.cluster


def test_bound_pod_runs_and_then_succeeds_after_its_duration(cluster):
    cluster.create(pod("brief", nodeName="n1", duration_s=0.1), pod("endless", nodeName="n1"))
    cluster.create(pod("unbound", duration_s=0.1))

    wait_for(lambda: cluster.phase("brief") == "Succeeded")
    wait_for(lambda: cluster.phase("endless") == "Running")
    assert cluster.phase("unbound") == "Pending"


def test_held_pod_stays_terminating_until_released(cluster):
    cluster.kubelets.hold("stubborn")
    cluster.create(pod("stubborn", nodeName="n1"), pod("meek", nodeName="n1"))
    cluster.api.delete("Pod", "stubborn")
    cluster.api.delete("Pod", "meek")

    wait_for(lambda: cluster.pod("meek") is None)
    assert "deletionTimestamp" in cluster.pod("stubborn")["metadata"]
    cluster.kubelets.release("stubborn")
    wait_for(lambda: cluster.pod("stubborn") is None)


def test_paused_kubelets_catch_up_when_resumed(cluster):
    cluster.kubelets.pause()
    cluster.create(pod("p", nodeName="n1"))
    stays(lambda: cluster.phase("p") == "Pending", for_s=0.3)

    cluster.kubelets.resume()
    wait_for(lambda: cluster.phase("p") == "Running")


def test_reset_removes_everything_whatever_its_finalizers(cluster):
    guarded = pod("guarded", namespace="team")
    guarded["metadata"]["finalizers"] = ["example.com/never"]
    urgent = priority_class("urgent", 9)
    cluster.create(node("n1"), urgent, guarded)
    cluster.api.apply(namespace("default", labels={"team": "a"}))

    cluster.plane.reset()

    assert cluster.api.items("Pod") == cluster.api.items("Node") == []
    assert cluster.api.get("PriorityClass", "urgent") is None
    assert cluster.api.get("Namespace", "team") is None
    assert "team" not in cluster.api.get("Namespace", "default")["metadata"]["labels"]


def test_what_is_created_or_reset_is_in_force_at_once(cluster):
    plane, alice = cluster.plane, cluster.plane.api_as("alice")
    refusing = {
        "name": "absent.example.com",
        "clientConfig": {"service": {"namespace": "default", "name": "absent"}},
        "rules": [{key: ["*"] for key in ("apiGroups", "apiVersions", "operations")}],
        "sideEffects": "None",
        "admissionReviewVersions": ["v1"],
    }
    refusing["rules"][0]["resources"] = ["pods"]
    strict = {"pod-security.kubernetes.io/enforce": "restricted"}
    for value, kind in enumerate(("Mutating", "Validating"), start=1):
        cluster.grant("alice")
        cluster.create(priority_class("usual", value, globalDefault=True))
        assert alice.create(pod("p"))["spec"]["priority"] == value
        cluster.api.apply(namespace("default", labels=strict))
        plane.catch_up("Namespace")
        with pytest.raises(ApiError, match="PodSecurity"):
            alice.create(pod("q"))
        hooks = "admissionregistration.k8s.io/v1", f"{kind}WebhookConfiguration"
        cluster.create(manifest(*hooks, "absent", webhooks=[refusing]))
        with pytest.raises(ApiError, match="failed calling webhook"):
            alice.create(pod("q", namespace="kube-system"))

        plane.reset()

        assert cluster.api.create(pod("p"), dry_run=True)["spec"]["priority"] == 0
        with pytest.raises(ApiError, match="403"):
            alice.items("Pod")


def test_other_users_have_only_the_rights_granted(cluster):
    alice = cluster.plane.api_as("alice")
    cluster.grant("alice", [{"apiGroups": [""], "resources": ["pods"], "verbs": ["create"]}])

    alice.create(pod("hers"))
    with pytest.raises(ApiError, match=r"403.*alice"):
        alice.items("Node")


def test_job_runs_to_completion_under_the_optional_components(cluster):
    template = pod("worker", scheduler="default-scheduler", duration_s=0)
    spec = {"template": {"metadata": template["metadata"], "spec": template["spec"]}}
    cluster.create(node("n1"), manifest("batch/v1", "Job", "job", spec=spec))
    cluster.plane.start_controllers("job")
    cluster.plane.start_kube_scheduler()

    wait_for(lambda: cluster.api.get("Job", "job")["status"].get("succeeded") == 1)


def test_objects_and_kubelets_outlive_an_api_server_restart(cluster):
    cluster.create(node("n1"))
    cluster.plane.restart_api_server()
    cluster.create(pod("after", nodeName="n1"))

    assert cluster.api.get("Node", "n1")
    wait_for(lambda: cluster.phase("after") == "Running")
