"""The log of the engine's inputs and decisions: write and read."""

from monoceros.recording.format import RecordingError, Step
from monoceros.recording.reader import Segment, is_recording, read_recording
from monoceros.recording.recorder import DEFAULT_MAX_BYTES, Recorder

__all__ = [
    "DEFAULT_MAX_BYTES",
    "Recorder",
    "RecordingError",
    "Segment",
    "Step",
    "is_recording",
    "read_recording",
]
