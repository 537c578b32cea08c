"""What the engine's hard cases cost, against plain placing."""

from benchmarks.alone.driver import GIB, START_MS, Driver, make_nodes, make_pod, placing_s, seconds
from benchmarks.plan import Plan
from benchmarks.queues import flat_queues, queues_text
from benchmarks.results import Row, Target
from monoceros.model.cluster import Node
from monoceros.model.inputs import PodSeen

TIME = "Time"
PODS_PER_NODE = 8


def hopeless(plan: Plan) -> Row:
    """The engine alone: small pods behind top-priority asks that fit nowhere."""
    queues, nodes, queue = flat_queues(1), make_nodes(plan.count(2_000)), "root.queue-0000000"
    small = [make_pod(f"small-{n}", f"small-{n % 10}", queue) for n in range(plan.count(1_000))]
    huge = [
        make_pod(f"huge-{n}", f"huge-{n % 10}", queue, 33_000 + n, priority=10**9)
        for n in range(plan.count(5_000))
    ]
    row = Row(f"Engine alone: {len(small):,} small pods behind {len(huge):,} hopeless asks")
    none, waiting, arriving = "With none", "Asks already waiting", "Asks arriving just ahead"
    for _ in range(plan.noisy_repeats):
        row.add(TIME, "ms", none, 1000 * placing_s(Driver(queues, nodes), small))
        row.add(
            TIME, "ms", waiting, 1000 * placing_s(Driver(queues, nodes, map(PodSeen, huge)), small)
        )
    for _ in range(plan.repeats):
        driver = Driver(queues, nodes)
        elapsed_s = seconds(
            driver, lambda bound=driver.bound: len(bound) == len(small), huge + small
        )
        row.add(TIME, "ms", arriving, 1000 * elapsed_s)
    row.targets = [
        Target("Behind waiting asks over none", row.ratios(TIME, waiting, none), at_most=1.2)
    ]
    return row


def victims(plan: Plan) -> Row:
    """The engine alone: finding victims on full nodes, against placing as many pods."""
    nodes, count = plan.count(5_000), plan.count(1_000)
    long_ago_ms = START_MS - 60_000
    asks = [
        make_pod(f"ask-{n}", f"owner-{n % 10}", "root.owner", 4_000, created_ms=long_ago_ms)
        for n in range(count)
    ]
    row = Row(f"Engine alone: victims for {count:,} asks on {nodes:,} full nodes")
    placing, preempting = "Placing, on nodes with room", "Finding victims"
    for _ in range(plan.repeats):
        row.add(
            TIME, "ms", placing, 1000 * placing_s(_borrowed(make_nodes(nodes, 36), count), asks)
        )
        driver = _borrowed(make_nodes(nodes, 32), count)
        elapsed_s = seconds(driver, lambda driver=driver: driver.evicted >= count, asks)
        row.add(TIME, "ms", preempting, 1000 * elapsed_s)
    row.targets = [
        Target("Victims over placing", row.ratios(TIME, preempting, placing), at_most=20)
    ]
    return row


def _borrowed(nodes: list[Node], asks: int) -> Driver:
    """A queue with no guarantee uses 32 cores of every node."""
    guarantee = {"guaranteed": {"vcore": str(4 * asks), "memory": str(asks * GIB)}}
    queues = queues_text([{"name": "owner", "resources": guarantee}, {"name": "borrower"}])
    running = (
        make_pod(f"{node.name}-{slot}", f"app-{n % 100}", "root.borrower", 4_000, node=node.name)
        for n, node in enumerate(nodes)
        for slot in range(PODS_PER_NODE)
    )
    return Driver(queues, nodes, map(PodSeen, running))
