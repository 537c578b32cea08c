"""The queue tree that every contender is given."""

import json


def flat_queues(count: int) -> str:
    """Leaves `root.queue-0000000` and so on, with equal guarantees and no maxima."""
    guarantee = {"guaranteed": {"vcore": "1000", "memory": "4000Gi"}}
    return queues_text([{"name": f"queue-{n:07}", "resources": guarantee} for n in range(count)])


def queues_text(leaves: list[dict[str, object]]) -> str:
    root = {"name": "root", "submitacl": "*", "queues": leaves}
    return json.dumps({"partitions": [{"name": "default", "queues": [root]}]})
