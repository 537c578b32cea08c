"""`monoceros admission`: serves the mutating and validating webhooks."""

from pathlib import Path
from typing import Annotated
from urllib.parse import urlsplit

import typer

from monoceros.cli.errors import fail


def admission(
    kubeconfig: Annotated[
        Path | None, typer.Option(help="Default: in-cluster credentials, then $KUBECONFIG.")
    ] = None,
    namespace: Annotated[
        str,
        typer.Option(
            "--namespace", "-n", envvar="NAMESPACE", help="Where the ConfigMaps and Secret are."
        ),
    ] = "default",
    listen: Annotated[
        str, typer.Option(metavar="HOST:PORT", help="Where to serve HTTPS.")
    ] = "0.0.0.0:9089",
    url: Annotated[
        str | None, typer.Option(help="Register this https address instead of the Service.")
    ] = None,
) -> None:
    """Serve the webhooks that send pods to the scheduler and check edits of its configuration.

    \b
    Examples:
      monoceros admission --namespace yunikorn
      monoceros admission --kubeconfig dev.yaml --listen 127.0.0.1:9089 --url https://127.0.0.1:9089
    """
    import uvloop

    from monoceros.admission.service import Launch, StartError, run
    from monoceros.kube.errors import CredentialsError
    from monoceros.logs import set_levels, start_logging

    host, port = _address(listen)
    if url is not None:
        _check_url(url)
    start_logging()
    launch = Launch(kubeconfig, namespace, host, port, url, lambda new: set_levels(new.log_level))
    try:
        uvloop.run(run(launch))
    except (StartError, CredentialsError) as error:
        fail(str(error))


def _address(listen: str) -> tuple[str, int]:
    host, _, port = listen.rpartition(":")
    if not (port.isascii() and port.isdecimal() and len(port) < 6 and int(port) < 2**16):
        fail(f"--listen takes HOST:PORT, such as 0.0.0.0:9089, not {listen!r}", 2)
    return host.strip("[]"), int(port)


def _check_url(url: str) -> None:
    try:
        parts = urlsplit(url)
        sound = parts.scheme == "https" and bool(parts.hostname) and parts.port != 0
        sound = sound and url.isascii() and not (parts.query or parts.fragment or parts.username)
    except ValueError:
        sound = False
    if not sound:
        fail(f"--url takes an address such as https://127.0.0.1:9089, not {url!r}", 2)
