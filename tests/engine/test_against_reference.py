"""The fast path, with its heaps, lanes and parking, decides as the plain allocator does."""

from random import Random

import pytest
from msgspec.structs import replace

from monoceros.model.cluster import Node
from monoceros.model.effects import Bind
from monoceros.model.inputs import Configured
from monoceros.model.policy import Acl, Behaviour, Limit, Options, Policy, QueueSpec
from monoceros.sim.soak import generate
from tests.support.reference_allocator import ReferenceAllocator
from tests.support.world import World

LEAVES = ("root.a", "root.org.b", "root.org.c")


def random_policy(random):
    def cores(chance):
        return (("vcore", 1000 * random.randint(2, 9)),) if random.random() < chance else ()

    def spec(path, *children):
        limit = Limit(random.choice(("*", "ann")), cores(0.8), random.choice((0, 0, 2)))
        behaviour = Behaviour(
            fair=random.random() < 0.5,
            sort_by_priority=random.random() < 0.7,
            priority_fence=random.random() < 0.2,
            priority_offset=random.choice((0, 0, 2, -1)),
        )
        return QueueSpec(
            path,
            bool(children),
            children,
            cores(0.5),
            cores(0.4),
            random.choice((0, 0, 0, 2)),
            behaviour,
            Acl(everyone=True),
            (limit,) if random.random() < 0.3 else (),
        )

    root = spec("root", spec(LEAVES[0]), spec("root.org", *map(spec, LEAVES[1:])))
    root = replace(root, guaranteed=(), maximum=())
    return Policy(root, binpacking=random.random() < 0.5, preemption=False)


def change_something(random, world, reference):
    live = [pod for pod in world.api.pods.values() if not pod.finished]
    roll = random.random()
    if roll < 0.5:
        template = generate.application(random, f"app{random.randrange(9)}")[0]
        pod = replace(template, gang=None, task_group="", namespace="east")
        for _ in range(random.randint(1, 4)):
            world.submit(pod, queue=random.choice(LEAVES))
    elif roll < 0.8 and live:
        world.api.remove_pod(random.choice(live).uid)
    elif roll < 0.92:
        world.api.put_object(generate.node(random, random.randrange(4)))
    elif roll < 0.96:
        world.api.remove_object(Node(f"n{random.randrange(4)}", ()))
    else:
        reference.policy = random_policy(random)
        world.configure(Configured(reference.policy, world.configured.options))


@pytest.mark.parametrize("seed", range(60))
def test_every_decision_is_the_same(seed):
    random = Random(seed)
    world, reference = World(), ReferenceAllocator(random_policy(random))
    world.budget = random.choice((1, 500))
    world.step_watchers[:] = [lambda *step: world.effects.extend(step[-1])]
    world.configure(Configured(reference.policy, Options(reservations=False)))
    world.settle()
    for _ in range(25):  # Too short a time for an application to complete.
        for _ in range(random.randint(1, 4)):
            change_something(random, world, reference)
            nodes = [item for item in world.api.objects.values() if isinstance(item, Node)]
            reference.observe(nodes, list(world.api.pods.values()))
        world.effects.clear()

        world.wait(1)

        decided = [(bind.pod.uid, bind.node) for bind in world.emitted(Bind)]
        assert decided == reference.decide_all()
