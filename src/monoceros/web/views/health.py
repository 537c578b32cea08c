"""An audit's findings as YuniKorn's nine health checks."""

import json

from monoceros.web.health import Findings
from monoceros.web.views.shapes import Json

_MAX_SHOWN = 10


def health_report(found: Findings) -> Json:
    """Names, descriptions and messages are YuniKorn's, since monitors match them."""
    share = "" if found.reserved_share is None else f"{found.reserved_share:f}"
    checks = [
        _check(
            "Scheduling errors",
            "Check for scheduling error entries in metrics",
            f"There were {found.missed_wakeups} scheduling errors logged in the metrics",
            passed=not found.missed_wakeups,
        ),
        _check(
            "Failed nodes",
            "Check for failed nodes entries in metrics",
            "There were 0 failed nodes logged in the metrics",  # No node is ever refused.
        ),
        _listing(
            "Negative resources",
            "Check for negative resources in the partitions",
            "Partitions with negative resources",
            found.negative_queues,
        ),
        _check(
            "Negative resources",
            "Check for negative resources in the nodes",
            "Nodes with negative resources: "
            + _brackets(found.negative_nodes + found.overfilled_nodes),
            passed=not found.negative_nodes,
        ),
        _listing(
            "Consistency of data",
            "Check if total partition resource == sum of the node resources from the partition",
            "Partitions with inconsistent data",
            found.queue_faults,
        ),
        _listing(
            "Consistency of data",
            "Check if node total resource = allocated resource + occupied resource "
            "+ available resource",
            "Nodes with inconsistent data",
            found.node_faults,
        ),
        _check(
            "Reservation check",
            "Check the reservation nr compared to the number of nodes",
            f"Reservation/node nr ratio: [{share}]",
        ),
        _listing(
            "Orphan allocation on node check",
            "Check if there are orphan allocations on the nodes",
            "Orphan allocations",
            found.orphans,
        ),
        _listing(
            "Orphan allocation on app check",
            "Check if there are orphan allocations on the applications",
            "OrphanAllocations",
            found.app_faults,
        ),
    ]
    return {"Healthy": found.healthy, "HealthChecks": checks}


def _check(name: str, description: str, message: str, *, passed: bool = True) -> Json:
    return {
        "Name": name,
        "Succeeded": passed,
        "Description": description,
        "DiagnosisMessage": message,
    }


def _listing(name: str, description: str, heading: str, faults: list[str]) -> Json:
    return _check(name, description, f"{heading}: {_brackets(faults)}", passed=not faults)


def _brackets(items: list[str]) -> str:
    quoted = " ".join(json.dumps(item) for item in items[:_MAX_SHOWN])
    more = f" and {len(items) - _MAX_SHOWN} more" if len(items) > _MAX_SHOWN else ""
    return f"[{quoted}]{more}"
