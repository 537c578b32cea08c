"""JSON that the API server accepts and msgspec does not."""

import msgspec

from monoceros.kube.repair import readable


def test_only_half_a_surrogate_pair_is_replaced():
    document = rb'["\ud800", "\uDC00x", "\ud83d\ude00", "\\ud800"]'
    assert msgspec.json.decode(readable(document)) == ["\ufffd", "\ufffdx", "😀", r"\ud800"]


def test_what_follows_a_deep_value_is_kept():
    deep = b"[" * 50_000 + b"]" * 50_000
    document = b'{"a": %s, "b": "]\\"[", "c": %s, "d": [1]}' % (deep, deep)
    found = msgspec.json.decode(readable(document))
    assert (found["b"], found["d"]) == (']"[', [1])
