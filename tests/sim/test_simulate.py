"""`monoceros simulate`, from files to figures."""

import heapq
import json
import os
import random
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from tests.support.simulate import queues_yaml, run

EXAMPLES = Path(__file__).parents[2] / "examples" / "simulate"
TRACES = Path(__file__).parents[3] / "shared" / "traces"
ONE_NODE = "name,cpu,memory\nn1,4,16Gi"
HEADER = "name,submit,duration,cpu,memory"
PROD_IS_GUARANTEED = queues_yaml(
    "{name: spare}", "{name: prod, resources: {guaranteed: {vcore: 4}}}"
)


@pytest.mark.parametrize("servers", [1, 3, 8])
def test_waits_are_exactly_those_of_a_first_come_first_served_queue(simulator, servers):
    noise = random.Random(servers)
    rows, waits_ms, free_ms, now_ms = [HEADER], [], [0] * servers, 0
    for number in range(300):
        duration_ms = round(noise.expovariate(1 / (9_500 * servers)))
        start_ms = max(now_ms, free_ms[0])
        heapq.heapreplace(free_ms, start_ms + duration_ms)
        waits_ms.append(start_ms - now_ms)
        rows.append(f"job{number},{now_ms}ms,{duration_ms}ms,1,1Gi")
        now_ms += round(noise.expovariate(1 / 10_000))

    result = simulator.json(f"name,count,cpu,memory\nn,{servers},1,4Gi", "\n".join(rows))

    p50, p95, longest = np.percentile(waits_ms, (50, 95, 100)) / 1000
    exact = {"mean": np.mean(waits_ms) / 1000, "p50": p50, "p95": p95, "max": longest}
    assert exact["p50"] > 0
    assert result["wait_s"] == pytest.approx(exact, abs=1e-6)
    assert result["makespan_s"] == max(free_ms) / 1000


def test_figures_of_a_small_workload(simulator):
    result = simulator.json(ONE_NODE, f"{HEADER},pods\na,100,60,2,4Gi,3")

    assert result["pods"] == {"total": 3, "finished": 3, "never_placed": 0, "unfinished": 0}
    assert result["makespan_s"] == 120
    assert result["wait_s"] == {"mean": 20, "p50": 0, "p95": 54, "max": 60}
    assert result["utilisation"] == {"cpu": 0.75, "memory": 0.375}
    assert result["queues"]["root.default"]["wait_s"] == result["wait_s"]


def test_binds_take_time_only_when_asked_to(simulator):
    result = simulator.json(ONE_NODE, f"{HEADER}\na,0,10,1,1Gi", flags=("--bind-latency", "250ms"))

    assert (result["wait_s"]["max"], result["makespan_s"]) == (0.25, 10.25)


def test_pods_that_can_never_run_are_explained_and_the_simulation_ends(simulator):
    config = queues_yaml("{name: small, resources: {max: {vcore: 1}}}", "{name: open}")
    workload = f"""{HEADER},pods,queue,gang
        over-quota,0,10,2,1Gi,1,small,
        too-large,0,10,1,1Ti,1,open,
        wide-gang,0,10,1,1Gi,5,open,yes
        lost,0,10,1,1Gi,2,nowhere,
        fine,365d,10,1,1Gi,1,open,"""

    result = simulator.json(ONE_NODE, workload, config)

    assert result["pods"] == {"total": 10, "finished": 1, "never_placed": 9, "unfinished": 0}
    reasons = {one["name"]: one["reason"] for one in result["never_ran"]}
    assert "root.small" in reasons["over-quota"]
    assert "memory" in reasons["too-large"]
    assert "gang" in reasons["wide-gang"]
    assert "no placement rule" in reasons["lost"]
    assert result["queues"]["root.small"]["pods"]["never_placed"] == 1


def test_higher_priority_goes_first(simulator):
    workload = f"{HEADER},priority\nfirst,0,100,4,1Gi,\nlow,1,1000,4,1Gi,0\nhigh,2,10,4,1Gi,5"

    assert simulator.json(ONE_NODE, workload)["wait_s"]["max"] == 109


def test_gang_waits_whole_for_as_long_as_it_takes(simulator):
    workload = f"{HEADER},pods,gang\nlong,0,2h,1,1Gi,1,no\ngang,10,60,1,1Gi,4,yes"

    result = simulator.json(ONE_NODE, workload)

    assert result["wait_s"]["p50"] == result["wait_s"]["max"] == 7190
    assert result["makespan_s"] == 7260


def test_user_limit_holds_one_user_back(simulator):
    config = queues_yaml("{name: a, limits: [{limit: l, users: [ann], maxresources: {vcore: 1}}]}")
    workload = f"{HEADER},pods,queue,user\nx,0,10,1,1Gi,3,a,ann\ny,0,10,1,1Gi,3,a,bob"

    assert simulator.json(ONE_NODE, workload, config)["wait_s"]["mean"] == 5


@pytest.mark.parametrize("name", ["ml", "ML", "org.ml", "root.org.ml"])
def test_queue_may_be_named_by_the_end_of_its_path(simulator, name):
    config = queues_yaml("{name: org, queues: [{name: ml}]}")

    result = simulator.json(ONE_NODE, f"{HEADER},queue\na,0,1,1,1Gi,{name}", config)

    assert list(result["queues"]) == ["root.org", "root.org.ml"]


def test_preempted_pod_runs_again_from_its_beginning(simulator):
    workload = f"{HEADER},queue\nborrower,0,1000,4,1Gi,spare\nowner,100,50,4,1Gi,prod"

    result = simulator.json(ONE_NODE, workload, PROD_IS_GUARANTEED, flags=("--grace-period", "5"))

    prod, spare = result["queues"]["root.prod"], result["queues"]["root.spare"]
    assert (prod["wait_s"]["max"], prod["below_guarantee_s"], prod["preemptions"]) == (35, 35, 0)
    assert (spare["wait_s"]["max"], spare["lost_s"], spare["preemptions"]) == (50, 135, 1)
    assert (result["pods"]["finished"], result["makespan_s"]) == (2, 1185)


def test_preempted_gang_comes_back_as_a_gang(simulator):
    workload = f"{HEADER},queue,pods,gang\ng,0,1000,1,1Gi,spare,4,yes\nowner,100,50,2,1Gi,prod,1,no"

    spare = simulator.json(ONE_NODE, workload, PROD_IS_GUARANTEED)["queues"]["root.spare"]

    assert spare["preemptions"] == 4
    assert spare["wait_s"]["mean"] == spare["wait_s"]["max"] == 50


def test_comparison_says_who_gains_and_who_loses(simulator):
    workload = f"{HEADER},queue\nborrower,0,1000,4,1Gi,spare\nowner,100,50,4,1Gi,prod"
    configs = queues_yaml("{name: spare}", "{name: prod}"), PROD_IS_GUARANTEED

    result = simulator.json(ONE_NODE, workload, *configs)

    assert [one["preemptions"] for one in result["configs"]] == [0, 1]
    shifts = result["comparisons"][0]["queues"]
    found = {name: (one["verdict"], one["mean_wait_change_s"]) for name, one in shifts.items()}
    assert found == {"root.prod": ("gains", -870), "root.spare": ("loses", 50)}
    assert "-14m 30s" in simulator.invoke(ONE_NODE, workload, *configs).stdout


def test_equal_inputs_give_equal_bytes_in_any_process():
    command = [sys.executable, "-m", "monoceros", "simulate", "--json", "--nodes", "nodes.csv"]
    command += ["--workload", "jobs.csv", "--config", "guaranteed.yaml"]
    first, second = (
        subprocess.check_output(command, cwd=EXAMPLES, env=os.environ | {"PYTHONHASHSEED": seed})
        for seed in "12"
    )

    assert first == second
    assert json.loads(first)["preemptions"] > 0


def test_workload_with_no_rows_gives_zeros(simulator):
    result = simulator.json(ONE_NODE, HEADER, flags=("--html", simulator.folder / "report.html"))

    assert (result["pods"]["total"], result["makespan_s"], result["queues"]) == (0, 0, {})


def test_names_stay_text_in_the_terminal_and_the_report(simulator):
    report = simulator.folder / "report.html"
    workload = f"{HEADER}\n[/b]</script><i>\x1b,0,1,9,1Gi"

    result = simulator.invoke(ONE_NODE, workload, flags=("--html", report))

    assert "[/b]</script><i>\\x1b" in result.stdout
    assert "[/b]&lt;/script&gt;&lt;i&gt;" in report.read_text()
    assert "</script><i>" not in report.read_text()


def test_report_never_overwrites_an_input(simulator):
    flags = "--html", simulator.folder / "nodes"

    assert "overwrite" in simulator.error(ONE_NODE, HEADER, flags=flags)


def test_bad_configuration_is_named_with_its_line(simulator):
    assert "config0.yaml: line 1" in simulator.error(ONE_NODE, HEADER, "partitons: []")


def test_recorded_configuration_needs_a_recording(simulator):
    error = simulator.error(ONE_NODE, HEADER, flags=("--config", "recorded"))

    assert "needs a recording as the --workload" in error


@pytest.mark.skipif(not TRACES.is_dir(), reason="Alibaba's trace is not beside the checkout")
def test_alibaba_trace_runs_as_published():
    nodes, pods = TRACES / "openb_node_list_all_node.csv", TRACES / "openb_pod_list_default.csv"

    result = json.loads(run("simulate", "--json", "--nodes", nodes, "--workload", pods).stdout)

    assert (result["nodes"], result["pods"]["total"], result["pods"]["finished"]) == (
        1523,
        8152,
        8152,
    )
    assert (result["wait_s"]["max"], result["makespan_s"]) == (0, 12_902_960)
