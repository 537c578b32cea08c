"""The `HOST:PORT` that commands listen on."""

import re

from monoceros.cli.errors import fail

_ADDRESS = re.compile(r"(?:\[([0-9A-Za-z:.%]+)\]|([-\w.]*)):([0-9]{1,5})", re.ASCII)


def parse_address(flag: str, text: str) -> tuple[str, int]:
    """As in Go, `:9080` means every interface."""
    found = _ADDRESS.fullmatch(text)
    if found is None or int(found[3]) >= 2**16:
        fail(f"{flag} takes HOST:PORT, such as 127.0.0.1:9080, not {text!r}", 2)
    return found[1] or found[2] or "0.0.0.0", int(found[3])
