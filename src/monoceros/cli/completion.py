"""`monoceros completion`."""

from enum import StrEnum
from typing import Annotated

import typer


class Shell(StrEnum):
    BASH = "bash"
    ZSH = "zsh"
    FISH = "fish"
    POWERSHELL = "powershell"


def completion(shell: Annotated[Shell, typer.Argument(help="Whose script to print.")]) -> None:
    """Print the script that completes commands and flags.

    \b
    Examples:
      source <(monoceros completion bash)
      monoceros completion fish > ~/.config/fish/completions/monoceros.fish
    """
    from typer.completion import get_completion_script  # type: ignore[attr-defined]

    variable = "_MONOCEROS_COMPLETE"
    print(get_completion_script(prog_name="monoceros", complete_var=variable, shell=shell))
