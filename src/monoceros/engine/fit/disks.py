"""Inline disks, which pods on one node share only if all read. A pod that leaves relaxes them."""

from collections.abc import Iterator, Mapping

from monoceros.engine.fit.row import NAME
from monoceros.engine.fit.rule import Rule
from monoceros.engine.fit.tally import Avoid, Role, Subject, Tally
from monoceros.model.constraints import Constraints, InlineDisk
from monoceros.model.pod import Pod


def carried(constraints: Constraints) -> Iterator[Subject]:
    """The tallies that count a seated pod with these disks."""
    for disk in constraints.inline_disks:
        yield from _uses(disk, disk.read_only)


def subjects(pod: Pod) -> Iterator[Subject]:
    """The uses of disks that would clash with the pod's."""
    for disk in pod.constraints.inline_disks:
        yield from _uses(disk, read_only=False)
        if not disk.read_only:
            yield from _uses(disk, read_only=True)


def rules(pod: Pod, tallies: Mapping[Subject, Tally]) -> Iterator[Rule]:
    for subject in subjects(pod):
        assert subject.disk is not None
        name, _ = subject.disk
        yield Avoid(tallies[subject], "disk-conflict", name, f"have a pod that uses {name}")


def _uses(disk: InlineDisk, read_only: bool) -> Iterator[Subject]:
    return (Subject(Role.CARRIED, NAME, disk=(name, read_only)) for name in disk.names)
