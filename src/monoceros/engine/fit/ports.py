"""Host ports. A pod that leaves the node, or the node itself changing, relaxes them."""

from collections.abc import Callable, Iterator

from monoceros.engine.fit.row import NAME
from monoceros.engine.fit.rule import Rule
from monoceros.engine.fit.tally import Avoid, Role, Subject, Tally
from monoceros.model.constraints import Constraints, HostPort

_EVERY_ADDRESS = "0.0.0.0"
_SOME_ADDRESS = "<some>"


def carried(constraints: Constraints) -> Iterator[Subject]:
    """The tallies that count a seated pod with these ports."""
    for port in constraints.host_ports:
        yield _subject(port, port.ip or _EVERY_ADDRESS)
        yield _subject(port, _SOME_ADDRESS)


def rules(constraints: Constraints, tally: Callable[[Subject], Tally]) -> Iterator[Rule]:
    for port in constraints.host_ports:
        everywhere = port.ip in ("", _EVERY_ADDRESS)
        message = f"have host port {port.port}/{port.protocol} in use"
        for address in (_SOME_ADDRESS,) if everywhere else (port.ip, _EVERY_ADDRESS):
            yield Avoid(tally(_subject(port, address)), "host-port", str(port.port), message)


def _subject(port: HostPort, address: str) -> Subject:
    return Subject(Role.CARRIED, NAME, port=HostPort(port.port, port.protocol, address))
