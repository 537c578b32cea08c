"""The flags that say which scheduler to ask. This module is light, since `--help` loads it."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import typer

_PANEL = "Reaching the scheduler"

Json = dict[str, Any]

Server = Annotated[
    str,
    typer.Option(
        "--server",
        "-s",
        metavar="URL",
        envvar="MONOCEROS_SERVER",
        help="The scheduler's address. Without it, the kubeconfig's cluster is asked.",
        rich_help_panel=_PANEL,
    ),
]
Token = Annotated[
    str,
    typer.Option(
        "--token",
        metavar="TOKEN",
        envvar="MONOCEROS_TOKEN",
        help="A bearer token, for a scheduler that runs with --auth.",
        rich_help_panel=_PANEL,
    ),
]
Authority = Annotated[
    Path | None,
    typer.Option(
        "--certificate-authority",
        metavar="FILE",
        help="Who signed the certificate of an https --server.",
        rich_help_panel=_PANEL,
    ),
]
Kubeconfig = Annotated[
    Path | None,
    typer.Option(
        "--kubeconfig",
        metavar="FILE",
        help="Else $KUBECONFIG, the pod's account, ~/.kube/config.",
        rich_help_panel=_PANEL,
    ),
]
SchedulerNamespace = Annotated[
    str,
    typer.Option(
        "--scheduler-namespace",
        metavar="NAME",
        envvar="MONOCEROS_NAMESPACE",
        help="Where its Service is. Else yunikorn, then any namespace.",
        rich_help_panel=_PANEL,
    ),
]


@dataclass(frozen=True, slots=True)
class Target:
    server: str
    token: str
    authority: Path | None
    kubeconfig: Path | None
    namespace: str
