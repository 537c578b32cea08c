"""A scheduler behind a faulty proxy. After each fault the cluster is exactly full, never more."""

import json
import time

import pytest

from monoceros.sandbox.objects import role_binding
from tests.support.books import bound, metric, queues_yaml, wait_bound_count, wait_exact
from tests.support.live import gang_annotations, manifest, node, pod, stays, wait_for
from tests.support.proxy import BINDS, WRITES, lists, watches

pytestmark = pytest.mark.cluster

QUOTA = 3
ROOM = 12


@pytest.fixture
def scheduler(cluster, proxy):
    cluster.configure(queues_yaml(capped=QUOTA, open=100))
    cluster.create(*(node(f"n{index}", cpu=4) for index in range(3)))
    started = cluster.start_scheduler(kubeconfig=proxy.kubeconfig())
    wait_for(lambda: proxy.watching(watches("pods")) and proxy.watching(watches("nodes")))
    return started


def foreign(name, node_name, cpu):
    return pod(name, cpu=cpu, scheduler="default-scheduler", nodeName=node_name)


def stall_pods(proxy):
    wait_for(lambda: proxy.stall(watches("pods")), "a watch to be open")


def oversubscribe(cluster):
    for queue, count in (("capped", QUOTA + 2), ("open", ROOM)):
        cluster.create(
            *(pod(f"{queue}-{index}", app=queue, queue=f"root.{queue}") for index in range(count))
        )


def assert_exactly_full(cluster, scheduler, pods=ROOM):
    wait_bound_count(cluster, pods)
    assert set(wait_exact(cluster, scheduler).values()) == {4000}
    assert sum(each["metadata"]["name"].startswith("capped") for each in bound(cluster)) <= QUOTA


def test_nothing_is_decided_while_the_node_watch_is_down(cluster, proxy, scheduler):
    outages = [proxy.refuse(pattern("nodes"), 503) for pattern in (lists, watches)]
    proxy.drop(watches("nodes"))
    wait_for(lambda: "binds nothing while the watch" in scheduler.log())
    cluster.api.delete("Node", "n2")
    oversubscribe(cluster)
    stays(lambda: not proxy.requests(BINDS), for_s=0.5)

    for outage in outages:
        outage.end()
    assert_exactly_full(cluster, scheduler, pods=8)
    assert len(bound(cluster)) == 8


def test_a_410_is_mended_by_listing_again(cluster, proxy, scheduler):
    cluster.create(foreign("replaced", "n0", cpu=4), foreign("deleted", "n1", cpu=4))
    wait_exact(cluster, scheduler)
    stall_pods(proxy)
    proxy.expire(watches("pods"))
    for name in ("replaced", "deleted"):
        cluster.api.delete("Pod", name, "default", grace_s=0)
    cluster.create(foreign("replaced", "n2", cpu=3))
    oversubscribe(cluster)
    proxy.drop(watches("pods"))

    assert_exactly_full(cluster, scheduler, pods=ROOM - 2)


def test_silently_stalled_watches_strand_no_pod(cluster, proxy, scheduler):
    stall_pods(proxy)
    proxy.stall("WATCH")
    oversubscribe(cluster)
    cluster.create(foreign("unseen", "n0", cpu=4))

    assert_exactly_full(cluster, scheduler, pods=ROOM - 3)


def test_throttled_binds_wait_as_told(cluster, proxy, scheduler):
    proxy.refuse(BINDS, 429, times=ROOM, retry_after_s=1)
    oversubscribe(cluster)

    assert_exactly_full(cluster, scheduler)
    binds = proxy.requests(BINDS)
    assert len(binds) == 2 * ROOM
    for index, refused in enumerate(binds[:ROOM]):
        retry = next(each for each in binds[index + 1 :] if each.line == refused.line)
        assert retry.at_s - refused.at_s >= 0.99


def test_server_errors_cause_no_retry_storm(cluster, proxy, scheduler):
    outage = proxy.refuse(WRITES, 500)
    began_s = time.monotonic()
    oversubscribe(cluster)
    wait_for(lambda: len(proxy.requests(BINDS)) > ROOM)
    time.sleep(1)
    outage.end()
    assert outage.hits < 3 * (ROOM + QUOTA + 2) + 10 * (time.monotonic() - began_s)

    assert_exactly_full(cluster, scheduler)


def test_binds_that_land_without_a_reply_are_counted_once(cluster, proxy, scheduler):
    proxy.lose_replies(BINDS, times=ROOM)
    oversubscribe(cluster)

    assert_exactly_full(cluster, scheduler)
    binds = [each.line for each in proxy.requests(BINDS)]
    assert len(set(binds)) == ROOM
    assert len(binds) <= 2 * ROOM  # Each lost reply costs one more request at most.


def test_an_api_server_restart_is_outlived(cluster, scheduler):
    cluster.create(pod("before", app="open", queue="root.open"))
    cluster.wait_bound("before")
    cluster.plane.restart_api_server()
    oversubscribe(cluster)

    assert_exactly_full(cluster, scheduler)
    assert scheduler.child.running


def test_nodes_shrunk_or_made_again_under_their_pods_take_no_more(cluster, scheduler):
    oversubscribe(cluster)
    assert_exactly_full(cluster, scheduler)
    victim = next(each for each in bound(cluster) if each["spec"]["nodeName"] == "n0")
    cluster.api.patch("Node", "n0", {"status": {"allocatable": {"cpu": "2"}}}, subresource="status")
    cluster.api.delete("Node", "n1")
    assert "n1" not in wait_exact(cluster, scheduler)
    cluster.create(node("n1", cpu=4))
    cluster.finish(victim["metadata"]["name"])

    assert wait_exact(cluster, scheduler) == {"n0": 3000, "n1": 4000, "n2": 4000}
    stays(lambda: len(bound(cluster)) == ROOM - 1, for_s=0.5)


def test_a_broken_webhook_that_stops_placeholders_holds_up_no_other_pod(cluster, scheduler):
    creation = {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"]}
    member = pod("member", cpu="10m", app="gang", queue="root.open")
    member["metadata"]["annotations"] = gang_annotations("all", 200, cpu="10m", memory="1Mi")
    webhook = {
        "name": "broken.example.com",
        "clientConfig": {"service": {"namespace": "default", "name": "absent"}},
        "rules": [creation | {"resources": ["pods"]}],
        "matchConditions": [{"name": "ours", "expression": "request.name.startsWith('tg-')"}],
        "sideEffects": "None",
        "admissionReviewVersions": ["v1"],
    }
    kind = "admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration"
    cluster.create(manifest(*kind, "broken", webhooks=[webhook]))
    cluster.create(member)
    wait_for(lambda: "failed calling webhook" in scheduler.log())
    cluster.create(pod("other", app="open", queue="root.open"))

    cluster.wait_bound("other")
    refusals = 'monoceros_writes_total{kind="placeholder",outcome="refused"}'
    wait_for(lambda: metric(scheduler, refusals) > 0)


def test_a_rotated_token_is_picked_up(cluster, proxy, tmp_path):
    def token_of_new_account(name):
        cluster.create(manifest("v1", "ServiceAccount", name, "yunikorn"))
        cluster.create(role_binding(f"system:serviceaccount:yunikorn:{name}", "cluster-admin"))
        path = f"/api/v1/namespaces/yunikorn/serviceaccounts/{name}/token"
        return cluster.api.request("POST", path, {"spec": {}})["status"]["token"]

    token, kubeconfig = tmp_path / "token", tmp_path / "kubeconfig"
    token.write_text(token_of_new_account("old"))
    document = json.loads(proxy.kubeconfig().read_text())
    document["users"][0]["user"] = {"tokenFile": "token"}
    kubeconfig.write_text(json.dumps(document))
    cluster.create(node("n1"))
    cluster.start_scheduler(kubeconfig=kubeconfig)

    old = token.read_text()
    (tmp_path / "next").write_text(token_of_new_account("new"))
    (tmp_path / "next").replace(token)
    proxy.revoke(old)
    cluster.create(pod("p"))

    assert cluster.wait_bound("p") == "n1"
    assert proxy.requests(BINDS)[-1].authorization == f"Bearer {token.read_text()}"
