"""Preferences rank ahead of the node policy, and never refuse a node."""

from monoceros.model.cluster import Taint
from monoceros.model.constraints import NodeTerm, Preferences, Spread, Toleration
from tests.support.fitting import Bench, having, node, pod, term

SPOT = Taint("spot", effect="PreferNoSchedule")


def prefers(weight, **labels):
    return weight, NodeTerm(having(**labels).requirements)


def test_preferred_nodes_fill_in_order_of_weight():
    fit = Bench(node("a", cpu=9), node("b", 2, {"disk": "hdd"}), node("c", 2, {"disk": "ssd"}))
    taste = Preferences(nodes=(prefers(10, disk="hdd"), prefers(50, disk="ssd")))
    assert [fit.place(pod(preferences=taste)) for _ in range(5)] == ["c", "c", "b", "b", "a"]


def test_a_soft_taint_makes_its_node_the_last_resort():
    fit = Bench(node("a", taints=(SPOT,)), node("b", cpu=2))
    assert [fit.place(pod()) for _ in range(3)] == ["b", "b", "a"]


def test_a_tolerated_soft_taint_counts_for_nothing():
    fit = Bench(node("a", taints=(SPOT,)), node("b"))
    assert fit.place(pod(tolerations=(Toleration("spot", "Exists"),))) == "a"


def test_a_soft_taint_outweighs_one_preference():
    fit = Bench(node("a", labels={"disk": "ssd"}, taints=(SPOT,)), node("b"))
    assert fit.place(pod(preferences=Preferences(nodes=(prefers(100, disk="ssd"),)))) == "b"


def test_preferred_affinity_joins_the_busier_node():
    fit = Bench(node("a"), node("b"))
    fit.place(pod(cpu=2, labels={"app": "db"}), "b")
    taste = Preferences(pods=((1, term("host", app="db")),))
    assert [fit.place(pod(preferences=taste)) for _ in range(3)] == ["b", "b", "a"]


def test_a_seated_pods_preference_sways_the_pods_that_it_matches():
    fit = Bench(node("a", cpu=64), node("b"))
    fit.place(pod(cpu=2), "b")
    fit.place(pod(preferences=Preferences(pods=((-100, term("host", app="noisy")),))), "a")
    assert fit.place(pod(labels={"app": "noisy"})) == "b"
    assert fit.place(pod(labels={"app": "quiet"})) == "a"


def test_schedule_anyway_spreads_even_under_binpacking_and_gives_way_when_a_zone_is_full():
    fit = Bench(node("a", 8, {"zone": "1"}), node("b", 2, {"zone": "2"}), node("unzoned"))
    fit.set_order(True, (("vcore", 1.0),))
    taste = Preferences(spread=(Spread("zone", 1, having(app="x")),))
    placed = [fit.place(pod(labels={"app": "x"}, preferences=taste)) for _ in range(7)]
    assert placed == ["a", "b", "b", "a", "a", "a", "a"]
