"""A tiny process that tidies up after its parent, however that dies.

It reads `+PID` and `-PID` lines. When its input closes, it kills the process groups still listed
and removes the folder named by its argument. It runs as a script, without site packages.
"""

import contextlib
import os
import shutil
import signal
import sys
import time


def reap(folder: str) -> None:
    groups: set[int] = set()
    for line in sys.stdin:
        (groups.add if line[0] == "+" else groups.discard)(int(line[1:]))
    for group in groups:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(group, signal.SIGKILL)
    if groups:
        time.sleep(0.2)  # A dying process may still create a file.
    shutil.rmtree(folder, ignore_errors=True)


if __name__ == "__main__":
    reap(sys.argv[1])
