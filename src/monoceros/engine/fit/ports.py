"""Host ports. A pod that leaves the node, or the node itself changing, relaxes them."""

from collections.abc import Iterator, Mapping

from monoceros.engine.fit.row import NAME
from monoceros.engine.fit.rule import Rule
from monoceros.engine.fit.tally import Avoid, Role, Subject, Tally
from monoceros.model.constraints import Constraints, HostPort
from monoceros.model.pod import Pod

_EVERY_ADDRESS = "0.0.0.0"
_SOME_ADDRESS = "<some>"


def carried(constraints: Constraints) -> Iterator[Subject]:
    """The tallies that count a seated pod with these ports."""
    for port in constraints.host_ports:
        yield _subject(port, port.ip or _EVERY_ADDRESS)
        yield _subject(port, _SOME_ADDRESS)


def subjects(pod: Pod) -> Iterator[Subject]:
    """The uses of ports that would clash with the pod's."""
    for port in pod.constraints.host_ports:
        everywhere = port.ip in ("", _EVERY_ADDRESS)
        for address in (_SOME_ADDRESS,) if everywhere else (port.ip, _EVERY_ADDRESS):
            yield _subject(port, address)


def rules(pod: Pod, tallies: Mapping[Subject, Tally]) -> Iterator[Rule]:
    for subject in subjects(pod):
        assert subject.port is not None
        number = subject.port.port
        message = f"have host port {number}/{subject.port.protocol} in use"
        yield Avoid(tallies[subject], "host-port", str(number), message)


def _subject(port: HostPort, address: str) -> Subject:
    return Subject(Role.CARRIED, NAME, port=HostPort(port.port, port.protocol, address))
