"""Takes each step from the scheduling loop, and has a thread encode and write it.

The loop only appends references to a queue: model values are frozen, so the thread may read them
later. Nothing that goes wrong on the thread reaches the loop.
"""

import errno
import threading
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

import structlog
import zstandard

from monoceros.model.effects import Effect
from monoceros.model.inputs import Input
from monoceros.recording.format import (
    Checkpoint,
    Frame,
    RecordingError,
    Start,
    Step,
    Steps,
    encode_frame,
)
from monoceros.recording.store import Store

DEFAULT_MAX_BYTES = 2**30

_SEGMENTS = 8
"""About how many share the limit: deleting the oldest then loses little."""
_FRAME_VALUES = 2_000
"""Encoding holds the interpreter's lock, so a frame is kept to a few milliseconds of it."""
_FLUSH_S = 0.25

log = structlog.get_logger("recording")


class _NewSegment(NamedTuple):
    start: Start
    checkpoint: Sequence[Input]


class Recorder:
    """Make it before the engine's first step, and call `record` after every step."""

    def __init__(
        self,
        folder: Path,
        checkpoint: Callable[[], Sequence[Input]],
        max_bytes: int = DEFAULT_MAX_BYTES,
        max_queued_values: int = 400_000,
    ) -> None:
        self.failure = ""
        """Why recording has stopped for good; empty while it goes on."""
        self.dropped_steps = 0
        """Left out because the disk was too slow. A new segment follows each gap."""
        self._checkpoint = checkpoint
        self._max_bytes = max_bytes
        self._max_queued_values = max_queued_values
        self._release = version("monoceros")
        self._queue: deque[Step | _NewSegment] = deque()
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._write_until_closed, daemon=True)
        # Each field has one writer, so none needs a lock. These are the loop's:
        self._steps = 0
        self._segments_begun = 0
        self._values_queued = 0
        self._in_gap = False
        # And these are the thread's:
        self._segments_opened = 0
        self._segments_filled = 0
        self._values_taken = 0
        self._step_bytes = 0
        self._overflowed = False
        self._compressor = zstandard.ZstdCompressor(level=1)
        try:
            self._store = Store(folder, max_bytes)
        except OSError as error:
            if error.errno not in (errno.ENOSPC, errno.EDQUOT):
                raise RecordingError(f"cannot record in {folder}: {error.strerror}") from error
            self._stop(error)
        else:
            self._thread.start()

    @property
    def backlog(self) -> int:
        """How many steps, inputs and effects wait to be written."""
        return self._values_queued - self._values_taken

    def record(
        self, now_ms: int, inputs: Iterable[Input], budget: int, effects: Iterable[Effect]
    ) -> None:
        """Never blocks or raises. It may ask the engine for a checkpoint."""
        if self.failure:
            return
        if not self._segments_begun:
            self._begin_segment(now_ms, ())
        self._steps += 1
        backlog = self.backlog
        if backlog > self._max_queued_values and not self._in_gap:
            self._in_gap = True
            log.warning("The disk is too slow, so the recording will have a gap")
        if self._in_gap:
            self.dropped_steps += 1
            if not backlog:
                self._begin_segment(now_ms, self._checkpoint())
            return
        step = Step(now_ms, budget, tuple(inputs), tuple(effects))
        self._values_queued += _size(step)
        self._queue.append(step)
        if self._segments_filled == self._segments_begun:
            self._begin_segment(now_ms, self._checkpoint())

    def close(self, timeout_s: float = 10) -> None:
        """Write what is queued. A disk that hangs delays the exit by no more than the time-out."""
        self._closing.set()
        if self._thread.is_alive():
            self._thread.join(timeout_s)

    def _begin_segment(self, now_ms: int, checkpoint: Sequence[Input]) -> None:
        self._in_gap = False
        self._segments_begun += 1
        start = Start(now_ms, self._steps, len(checkpoint), self._release)
        self._queue.append(_NewSegment(start, checkpoint))

    def _write_until_closed(self) -> None:
        try:
            try:
                while not self._closing.wait(_FLUSH_S):
                    self._drain()
                self._drain()
            finally:
                self._store.close()
        except Exception as error:
            self._stop(error)

    def _drain(self) -> None:
        steps: list[Step] = []
        values = 0
        for _ in range(len(self._queue)):
            item = self._queue.popleft()
            if isinstance(item, Step):
                steps.append(item)
                values += _size(item)
            if isinstance(item, _NewSegment) or values >= _FRAME_VALUES:
                self._write_steps(steps, values)
                steps, values = [], 0
            if isinstance(item, _NewSegment):
                self._open_segment(item)
        self._write_steps(steps, values)

    def _write_steps(self, steps: list[Step], values: int) -> None:
        if steps and not self._overflowed:
            frame = encode_frame(Steps(tuple(steps)), self._compressor)
            self._overflowed = not self._store.append(frame)
            self._step_bytes += len(frame)
            if self._overflowed or self._step_bytes >= self._max_bytes // _SEGMENTS:
                self._segments_filled = self._segments_opened
        self._values_taken += values

    def _open_segment(self, segment: _NewSegment) -> None:
        self._store.next_segment()
        self._segments_opened += 1
        self._step_bytes = 0
        self._overflowed = False
        self._write_essential(segment.start)
        for first in range(0, len(segment.checkpoint), _FRAME_VALUES):
            piece = segment.checkpoint[first : first + _FRAME_VALUES]
            self._write_essential(Checkpoint(tuple(piece)))

    def _write_essential(self, frame: Frame) -> None:
        if not self._store.append(encode_frame(frame, self._compressor)):
            raise RecordingError(
                f"one checkpoint is larger than the {self._max_bytes} bytes allowed"
            )

    def _stop(self, error: Exception) -> None:
        self.failure = getattr(error, "strerror", None) or str(error) or type(error).__name__
        self._queue.clear()
        log.error("Recording has stopped; scheduling goes on", cause=self.failure)


def _size(step: Step) -> int:
    return 1 + len(step.inputs) + len(step.effects)
