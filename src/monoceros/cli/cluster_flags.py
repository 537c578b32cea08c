"""The flags that name a cluster and a namespace in it, for `run` and `admission`."""

from pathlib import Path
from typing import Annotated

import typer

from monoceros.cli.errors import fail

KUBECONFIG_HELP = "Else $KUBECONFIG, the pod's account, ~/.kube/config."
CONTEXT_HELP = "Of the kubeconfig. Else its current one."

Kubeconfig = Annotated[Path | None, typer.Option(metavar="FILE", help=KUBECONFIG_HELP)]
Context = Annotated[str, typer.Option(metavar="NAME", help=CONTEXT_HELP)]


def check_namespace(namespace: str) -> None:
    from monoceros.config.names import NAMESPACE_NAME

    if not NAMESPACE_NAME.fullmatch(namespace):
        fail(f"{namespace!r} is not the name of a namespace", 2)
