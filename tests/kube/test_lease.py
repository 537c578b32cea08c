"""Elections on a real Lease, with short times."""

import asyncio
import time
from contextlib import asynccontextmanager

import pytest

from monoceros.kube.client import connect
from monoceros.kube.lease import Elector, LeaseLost, Timing
from tests.support.proxy import until

pytestmark = pytest.mark.cluster

BRIEF = Timing(lease_s=3, safe_s=2, renew_s=0.1)
LONG = Timing(lease_s=600, safe_s=590, renew_s=0.1)


@asynccontextmanager
async def contest(kubeconfig, timing, standby_kubeconfig=None):
    """A leader, its standby, and the task in which the standby waits."""
    async with connect(kubeconfig) as one, connect(standby_kubeconfig or kubeconfig) as other:
        first = Elector(one, "yunikorn", "a", "a:1", timing)
        second = Elector(other, "yunikorn", "b", "b:1", timing)
        await first.acquire(lambda: None)
        standing_by = asyncio.Event()
        waiting = asyncio.create_task(second.acquire(standing_by.set))
        await standing_by.wait()
        yield first, second, waiting
        waiting.cancel()


def test_a_released_lease_passes_at_once(cluster):
    async def story():
        async with contest(cluster.kubeconfig, LONG) as (first, second, waiting):
            assert second.leader_address == "a:1"
            with pytest.raises(LeaseLost):
                second.check()
            await first.release(landing_s=0)
            with pytest.raises(LeaseLost):
                first.check()
            await waiting
            second.check()

    asyncio.run(story())
    spec = cluster.api.get("Lease", "monoceros", "yunikorn")["spec"]
    assert (spec["holderIdentity"], spec["leaseTransitions"]) == ("b", 1)


def test_a_successor_waits_for_binds_that_may_still_land(cluster):
    async def story():
        async with contest(cluster.kubeconfig, LONG) as (first, _, waiting):
            released_s = time.monotonic()
            await first.release(landing_s=0.8)
            await waiting
            assert time.monotonic() - released_s >= 0.8

    asyncio.run(story())


def test_a_leader_that_cannot_renew_stops_before_its_successor_starts(cluster, proxy):
    async def story():
        async with contest(proxy.kubeconfig(), BRIEF, cluster.kubeconfig) as (first, _, waiting):
            proxy.refuse("PUT", 503)
            with pytest.raises(LeaseLost, match="not renewed"):
                await first.keep()
            assert not waiting.done()
            await waiting

    asyncio.run(story())


def test_a_lost_reply_keeps_the_lease_and_another_holder_ends_it(cluster, proxy):
    async def story():
        async with contest(proxy.kubeconfig(), LONG) as (first, _, waiting):
            proxy.lose_replies("PUT")
            keeping = asyncio.create_task(first.keep())
            await until(lambda: len(proxy.requests("PUT")) > 3)
            assert not keeping.done() and not waiting.done()
            cluster.api.patch("Lease", "monoceros", {"spec": {"holderIdentity": "c"}}, "yunikorn")
            with pytest.raises(LeaseLost, match="held by c"):
                await keeping

    asyncio.run(story())
