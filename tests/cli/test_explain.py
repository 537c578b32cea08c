"""`monoceros explain`."""

import json

import pytest

from tests.support.commands import monoceros, refusal


@pytest.mark.parametrize(
    ("pod", "expected"),
    [
        ("capped", ["queue root.small", "vcore: 1 wanted, 0 free of 2", "first in root.small"]),
        ("wide", ["Nearest miss", "vcore: 5 wanted, 2 free of 8", "kube-system/daemon (foreign)"]),
        ("picky", ["disk=fast", "What would help"]),
        ("default/first", ["is Bound", "Placed on node n1"]),
    ],
)
def test_each_pod_gets_its_own_obstacle(crowded, pod, expected):
    shown = monoceros("explain", pod, "--server", crowded.url).stdout

    assert [words for words in expected if words not in shown] == []


def test_json_is_the_routes_reply(crowded):
    shown = monoceros("explain", "capped", "-n", "default", "--server", crowded.url, "--json")

    assert json.loads(shown.stdout) == crowded.get("explain/pods/default/capped")


@pytest.mark.parametrize("naming", [["etl"], ["--app", "etl"], ["app/etl"]])
def test_an_application_is_explained_by_kind_of_pod(crowded, naming):
    with crowded:
        for number in range(3):
            crowded.pod(f"etl-{number}", "small", app_id="etl", namespace="data")

    shown = monoceros("explain", *naming, "-n", "data", "--server", crowded.url).stdout

    assert shown.startswith("Application etl is Accepted\n")
    assert "3 pods like etl-0" in shown


def test_an_unknown_name_says_where_it_was_looked_for(crowded):
    line = refusal("explain", "no such?", "-n", "data", "--server", crowded.url)

    assert "no pod or application 'no such?' in the namespace data" in line
    assert "give the name" in refusal("explain", "pod/", "--server", crowded.url, code=2)
