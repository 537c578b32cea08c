"""The longer worked examples of YuniKorn's user guide give their documented results."""

import pytest

from monoceros.model.cluster import Namespace
from tests.support.world import World, amounts, queue, queues

THREE_RULES = """[
    {name: user, create: true, filter: {type: allow, groups: ['dev*']},
     parent: {name: tag, value: namespace}},
    {name: tag, value: namespace, create: true,
     parent: {name: fixed, value: root.namespaces, filter: {type: allow, users: [john]}}},
    {name: fixed, value: root.default}]"""


@pytest.mark.parametrize(
    ("user", "groups", "namespace", "expected"),
    [
        ("john", (), "testing", "root.namespaces.testing"),
        ("sarah", ("sarah", "test_app", "dev_app"), "newapp", "root.newapp.sarah"),
        ("bob", ("bob",), "testapp", "root.default"),
    ],
)
def test_a_chain_of_three_rules(user, groups, namespace, expected):
    parents = (queue(name, extra="parent: true") for name in ("namespaces", "newapp"))
    world = World(queues(*parents, queue("default"), rules=THREE_RULES))

    assert world.queue_of(world.pod(user=user, groups=groups, namespace=namespace)) == expected


def test_an_acl_sends_other_users_on_to_the_next_rule():
    production = queue("production", extra="submitacl: 'john,bob'")
    rules = "[{name: fixed, value: root.production}, {name: user, create: true, parent: %s}]"
    users = queue("users", extra="parent: true, submitacl: '*'")
    config = queues(
        production, users, rules=rules % "{name: fixed, value: users}", root="submitacl: ''"
    )
    world = World(config)

    placed = [world.queue_of(world.pod(user=user)) for user in ("john", "sue")]

    assert placed == ["root.production", "root.users.sue"]


def test_a_namespace_quota_applies_beneath_its_parent_queue():
    parent = "{name: tag, value: namespace.parentqueue}"
    rules = f"[{{name: tag, value: namespace, create: true, parent: {parent}}}]"
    world = World(queues(queue("production", maximum=8, extra="parent: true"), rules=rules))
    quota = amounts(cpu=2, pods=0)
    world.api.put_object(Namespace("finance", quota=quota, parent_queue="root.production"))
    world.node("n1")

    world.pods(3, namespace="finance")

    assert world.cores("production.finance") == 2


def test_a_limit_is_for_each_listed_user():
    world = World(queues(queue("a", extra="limits: [{users: [sue, bob], maxapplications: 10}]")))
    world.node("n1", cpu=50)

    assert [len(world.bound(world.pods(11, user=user))) for user in ("sue", "bob")] == [10, 10]


def test_priorities_in_a_multi_tenant_tree():
    def fenced(name, *children, offset=0):
        return queue(name, *children, priority_policy="fence", priority_offset=offset)

    offsets = {"normal": 0, "high": 1000, "low": -1000}
    system = queue("system", *(queue(name, priority_offset=n) for name, n in offsets.items()))
    tenant_a = fenced("a", queue("a1"), queue("a2"), offset=10)
    world = World(
        queues(system, fenced("tenants", tenant_a, fenced("b", queue("b1"), queue("b2"))))
    )
    steps = [
        *(("system.high", 1), ("system.normal", 10), ("system.normal", 2)),
        *(("tenants.a.a1", 8), ("tenants.a.a2", 6), ("tenants.a.a1", 5), ("tenants.a.a2", 4)),
        *(("tenants.b.b1", 9), ("tenants.b.b2", 8), ("tenants.b.b1", 7), ("system.low", 3)),
    ]
    for leaf, priority in sorted(steps):
        world.pod(f"{leaf}:{priority}", queue=leaf, priority=priority)
    top = [world.state.queues.by_path[f"root.{name}"].priority for name in ("system", "tenants")]

    world.node("n1", cpu=20)

    assert top == [1001, 0]
    assert world.bind_order == [f"{leaf}:{priority}" for leaf, priority in steps]


@pytest.mark.parametrize(("other_percent", "node"), [(81, "other"), (83, "weighed")])
def test_ninety_and_fifty_percent_weigh_eighty_two(other_percent, node):
    policy = "nodesortpolicy: {resourceweights: {vcore: 4.0, memory: 1.0}}"
    world = World(queues(queue("a"), partition=policy))
    for name, cpu, memory in (("weighed", 90, 50), ("other", other_percent, other_percent)):
        world.node(name, cpu=100, memory=100)
        world.pod(cpu=cpu, memory=memory, ours=False, node=name)

    assert world.node_of(world.pod()) == node
