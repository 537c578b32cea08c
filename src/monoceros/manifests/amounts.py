"""A list of Kubernetes quantities, as amounts under YuniKorn's names."""

from typing import TypeAlias

from monoceros.config.quantity import QuantityError, parse_kubernetes
from monoceros.manifests.sharing import shared
from monoceros.model.resources import VCORE, Totals

Quantities: TypeAlias = dict[str, str | int | float | None]


def read_amounts(quantities: Quantities) -> tuple[Totals, list[str]]:
    """The amounts that can be read, and what is wrong with each of the others."""
    amounts: Totals = {}
    faults: list[str] = []
    for name, quantity in quantities.items():
        try:
            amount = parse_kubernetes(0 if quantity is None else quantity, milli=name == "cpu")
            if amount < 0:
                raise QuantityError(f"{quantity!r} is negative")
            amounts[VCORE if name == "cpu" else shared(name)] = amount
        except QuantityError as error:
            faults.append(f"{name} {error}")
    return amounts, faults
