"""`monoceros explain`: why a pod or an application is where it is."""

from typing import TYPE_CHECKING, Annotated

import typer

from monoceros.cli.client.options import Target, with_target
from monoceros.cli.client.printing import Format, Json, Output, print_document
from monoceros.cli.errors import fail

if TYPE_CHECKING:
    from monoceros.cli.client.endpoint import Endpoint

_POD, _APPLICATION = "pod", "application"
_PREFIXES = {
    **dict.fromkeys(("po", "pod", "pods"), _POD),
    **dict.fromkeys(("app", "apps", "application", "applications"), _APPLICATION),
}


@with_target
def explain(
    target: Target,
    name: Annotated[
        str,
        typer.Argument(metavar="POD", help="A pod, else an application; or pod/NAME, app/NAME."),
    ],
    namespace: Annotated[
        str,
        typer.Option("--namespace", "-n", metavar="NAME", help="Else the context's, or default."),
    ] = "",
    is_app: Annotated[bool, typer.Option("--app", help="The name is an application's.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="The same as -o json.")] = False,
    output: Format = None,
) -> None:
    """Say why a pod or an application waits, and what would help; or what became of it.

    \b
    Examples:
      monoceros explain trainer-0 -n research
      monoceros explain app/spark-4f2a
      monoceros explain trainer-0 --server http://127.0.0.1:9080 --json
    """
    from monoceros.cli.client.connection import ask
    from monoceros.cli.client.explanations import describe

    prefix, slash, rest = name.partition("/")
    kinds = (_APPLICATION,) if is_app else (_POD, _APPLICATION)
    if slash and prefix in _PREFIXES:
        name, kinds = rest, (_PREFIXES[prefix],)
    elif slash and not (namespace or is_app):
        namespace, name = prefix, rest  # As messages and logs write a pod.
    if not name.strip("."):
        fail("give the name of a pod or an application", 2)
    explanation = ask(target, lambda api: _find(api, kinds, name, namespace or api.usual_namespace))
    output = Output.JSON if as_json else output
    if output is Output.JSON or output is Output.YAML:
        print_document(explanation, output)
    else:
        print("\n".join(describe(explanation)))


async def _find(api: "Endpoint", kinds: tuple[str, ...], name: str, namespace: str) -> Json:
    from monoceros.cli.client.endpoint import RemoteError, segment

    for kind in kinds:
        try:
            if kind == _POD:
                return await api.get(f"/api/v1/explain/pods/{segment(namespace)}/{segment(name)}")
            path = f"/api/v1/explain/applications/{segment(name)}"
            return await api.get(path, namespace=namespace)
        except RemoteError as error:
            if error.status != 404:
                raise
    advice = "; check -n, and the pod's schedulerName" if _POD in kinds else ""
    raise RemoteError(
        f"the scheduler knows no {' or '.join(kinds)} {name!r} in the namespace {namespace}{advice}"
    )
