"""How a command fails: one sentence on standard error, and a non-zero exit."""

import sys
from typing import NoReturn

import typer


def printable(text: str) -> str:
    """Text from a file or a cluster, with control characters escaped so a terminal shows them."""
    return "".join(
        char if char.isprintable() or char == "\n" else char.encode("unicode_escape").decode()
        for char in text
    )


def fail(message: str, code: int = 1) -> NoReturn:
    print(f"monoceros: {printable(message)}", file=sys.stderr)
    raise typer.Exit(code)
