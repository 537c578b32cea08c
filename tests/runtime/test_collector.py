"""When objects that were set aside are visited again."""

import gc
import sys

from monoceros.runtime import collector


def test_the_long_pass_is_made_only_once_the_heap_has_doubled(monkeypatch):
    thawed_at, heap = [], {}
    monkeypatch.setattr(collector, "_REVIEW_EVERY_S", -1)
    monkeypatch.setattr(sys, "getallocatedblocks", lambda: heap["blocks"])
    monkeypatch.setattr(gc, "unfreeze", lambda: thawed_at.append(heap["blocks"]))
    freezer = collector._Freezer()
    for heap["blocks"] in (100, 150, 200, 250, 240, 400):
        freezer("start", {"generation": 2})
    assert thawed_at == [250]
