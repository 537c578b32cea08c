"""Two replicas and their Lease."""

import signal

import pytest

from tests.support.books import PARTITION, wait_bound_count, wait_exact
from tests.support.live import node, pod, priority_class, wait_for
from tests.support.live_storage import claim, pod_using
from tests.support.proxy import BINDS, WRITES, Proxy

pytestmark = pytest.mark.cluster


def test_a_standby_writes_nothing_and_allows_for_the_binds_of_a_stopping_leader(cluster, proxy):
    cluster.create(node("n1", cpu=2), priority_class("high", 9))
    leader = cluster.start_scheduler("--leader-elect", kubeconfig=proxy.kubeconfig())
    with Proxy(cluster.plane) as second_proxy:
        standby = cluster.start_scheduler("--leader-elect", kubeconfig=second_proxy.kubeconfig())
        cluster.create(pod("first"))
        cluster.wait_bound("first")
        assert wait_exact(cluster, standby) == {"n1": 1000}
        assert second_proxy.requests(WRITES) == []

        # The standby misses the slow bind, and has a pod that it would rather give the room to.
        proxy.delay(BINDS, 2)
        cluster.create(pod("slow"))
        wait_for(lambda: len(proxy.requests(BINDS)) == 2)
        cluster.create(pod("urgent", priorityClassName="high"))
        second_proxy.stall("WATCH .*/(pods|persistentvolumeclaims)$")
        cluster.create(claim("unseen"), pod_using("user", "unseen"))
        assert leader.terminate() == 0

        wait_for(lambda: '"Scheduling"' in standby.log())
        assert wait_exact(cluster, standby) == {"n1": 2000}
        assert second_proxy.requests(BINDS) == []
        explanation = "/api/v1/explain/pods/default/user"
        wait_for(lambda: "unseen is not bound" in str(standby.get(explanation)), timeout_s=10)
        cluster.finish("first")
        assert cluster.wait_bound("urgent") == "n1"


def test_a_frozen_leader_is_replaced_and_exits_without_a_write(cluster, proxy):
    cluster.create(node("n1", cpu=3))
    leader = cluster.start_scheduler("--leader-elect", kubeconfig=proxy.kubeconfig())
    standby = cluster.start_scheduler("--leader-elect")
    leader.child.process.send_signal(signal.SIGSTOP)
    cluster.create(*(pod(f"p{index}") for index in range(5)))

    wait_for(lambda: standby.fetch(f"{PARTITION}/nodes")[0] == 503)
    assert standby.ready()
    wait_bound_count(cluster, 3)
    leader.child.process.send_signal(signal.SIGCONT)

    assert leader.child.process.wait(60) == 1
    assert "Lease was not renewed" in leader.log()
    assert proxy.requests(r"(POST|PATCH) .*/(pods|events)") == []
    assert wait_exact(cluster, standby) == {"n1": 3000}
