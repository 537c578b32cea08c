"""A gang that fits starts, and gathers, however its members must be arranged."""

from random import Random

import pytest

from monoceros.model.constraints import Constraints, NodeTerm, PodTerm, Requirement, Selector
from monoceros.model.storage import StorageClass, Volume, VolumeClaim
from tests.support.world import World, gang, group, queue, queues


def near(role):
    selector = Selector((Requirement("role", "In", (role,)),))
    return {"constraints": Constraints(affinity=(PodTerm("zone", selector, ("default",)),))}


def submit(world, *kinds):
    """One gang. Each kind is a count, the cores of each, and further fields."""
    spec = gang(*(group(f"g{index}", count, cpu) for index, (count, cpu, _) in enumerate(kinds)))
    pods = [
        world.create(app="job", gang=spec, task_group=f"g{index}", cpu=cpu, **fields)
        for index, (count, cpu, fields) in enumerate(kinds)
        for _ in range(count)
    ]
    world.settle()
    return pods


def stream(world, count, **fields):
    """Pods that fill the cluster and end at different times, with more always waiting."""
    for index in range(count):
        world.create(lasts_s=10 + index % 7, **fields)
    world.settle()


@pytest.mark.parametrize("busy", [False, True])
@pytest.mark.parametrize("seed", range(12))
def test_mixed_sizes_that_fill_the_nodes_exactly_are_placed(seed, busy):
    random, world, sizes = Random(seed), World(), []
    for index in range(random.randint(2, 4)):
        parts = [random.choice((2, 3, 4, 5, 7)) for _ in range(random.randint(2, 3))]
        world.node(f"n{index}", cpu=sum(parts))
        sizes += parts
    if busy:
        world.pods(sum(sizes), lasts_s=10)
    members = submit(world, *((sizes.count(cpu), cpu, {}) for cpu in sorted(set(sizes))))
    if busy:
        world.pod()
        world.wait(10)

    assert world.bound(members) == members


@pytest.mark.parametrize("busy", [False, True])
@pytest.mark.parametrize("leader", [False, True])
def test_members_that_must_share_a_zone_find_the_one_that_is_large_enough(leader, busy):
    world = World()
    for index, zone in enumerate("abbccc"):
        world.node(f"n{index}", cpu=2, labels={"zone": zone})
    if busy:
        world.pods(12, lasts_s=10)
    head = {"labels": {"role": "head"}}
    kinds = [(5, 1, near("head")), (1, 1, head)] if leader else [(6, 1, near("head") | head)]
    members = submit(world, *kinds)
    if busy:
        world.pods(12)
        world.wait(10)

    assert {world.node_of(member) for member in members} == {"n3", "n4", "n5"}


def test_a_gang_that_gathers_behind_a_pod_that_never_ends_gathers_elsewhere_too():
    world = World()
    world.node("n1", cpu=2)
    world.pod()
    world.node("n2", cpu=2)
    world.pod(node="n2", lasts_s=10)
    world.pod(node="n2", lasts_s=15)
    members = world.members("job", 1, cpu=2)
    world.wait(3)
    stream(world, 30)

    world.wait(90)

    assert world.node_of(members[0]) == "n2"


def test_quota_is_not_kept_for_ever_by_a_gang_whose_nodes_never_come_free():
    world = World(queues(queue("a", maximum=4), queue("b")))
    world.node("gpus", labels={"kind": "gpu"})
    world.pod(queue="b", cpu=4)
    world.node("plain")
    choosy = Constraints(node_selector=(("kind", "gpu"),))
    world.members("job", 4, timeout_s=60, constraints=choosy)
    world.wait(5)
    other = world.pod()

    world.wait(65)

    assert world.node_of(other) == "plain"


def test_a_gang_that_can_gather_nothing_lets_another_have_a_turn():
    world = World(queues(queue("a", maximum=2), queue("b")))
    world.node("n1", cpu=6)
    world.pod(cpu=2)
    world.members("stuck", 2)
    world.wait(3)
    stream(world, 4, queue="b")
    members = world.members("job", 1, cpu=4, queue="b")
    stream(world, 60, queue="b")

    world.wait(90)

    assert world.bound(members) == members


def gang_on_local_volumes(world, hosts):
    """Three members of one core, each with a claim, and a free volume on each of the hosts."""
    world.api.put_object(StorageClass("local", waits_for_pod=True))
    for host in hosts:
        reach = (NodeTerm((Requirement("host", "In", (host,)),)),)
        world.api.put_object(Volume(host, "local", 1, node_affinity=reach, available=True))
    for name in "xyz":
        world.api.put_object(VolumeClaim("default", name, name, "local", 1))
    return submit(
        world, *((1, 1, {"constraints": Constraints(volume_claims=(name,))}) for name in "xyz")
    )


def test_a_gang_with_too_few_volumes_holds_up_nobody():
    world = World()
    for name in ("n1", "n2", "n3"):
        world.node(name, labels={"host": name})
    members = gang_on_local_volumes(world, ("n1", "n2"))
    world.wait(5)

    others = world.pods(3, cpu=4, queue="b")

    assert world.bound(members + others) == others


def test_a_gang_gathers_where_each_member_has_a_volume_of_its_own():
    world = World()
    hosts = ("n1", "n2", "n3")
    for name in hosts:
        world.node(name, labels={"host": name})
    running = world.pods(3, cpu=4, queue="b")
    members = gang_on_local_volumes(world, hosts)
    world.wait(5)
    world.pods(3, cpu=4, queue="b")

    for name in running:
        world.finish(name)
        world.wait(2)

    assert sorted(map(world.node_of, world.bound(members))) == list(hosts)
