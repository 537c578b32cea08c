"""The `monoceros` command. Each subcommand imports what it needs only when it runs."""

import typer

app = typer.Typer(no_args_is_help=True, pretty_exceptions_enable=False)


@app.callback()
def options() -> None:
    """A batch scheduler for Kubernetes that replaces Apache YuniKorn."""


def main() -> None:
    app()
