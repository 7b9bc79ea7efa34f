"""The options of `trellium fit` that name states, or the arcs between them."""

from collections.abc import Iterable
from typing import Any

import click


def arc_list(_: object, __: object, value: str | None) -> list[tuple[str, str]] | None:
    return None if value is None else _arcs(value.split(","))


def _arcs(texts: Iterable[str]) -> list[tuple[str, str]]:
    """Each is FROM-TO, or FROM>TO where the names have hyphens."""
    arcs = []
    for text in filter(str.strip, texts):
        ends = text.replace("->", ">").split(">" if ">" in text else "-")
        if len(ends) != 2:
            raise click.BadParameter(f"{text!r} is no arc: write 1-2, or 'A>B' if a name has a -")
        arcs.append((ends[0].strip(), ends[1].strip()))
    return arcs


def covariates_on_arcs(_: object, __: object, value: str | None) -> dict[str, Any] | None:
    """NAME acts on all the arcs, and NAME:1-2:1-3 on those. Any other colon is part of a name."""
    if value is None:
        return None
    found = {}
    for text in filter(str.strip, value.split(",")):
        name, *rest = text.split(":")
        has_arcs = rest and all("-" in arc or ">" in arc for arc in rest)
        found[(name if has_arcs else text).strip()] = _arcs(rest) if has_arcs else None
    return found


def states_with_codes(_: object, __: object, value: str | None) -> dict[str, str | None] | None:
    """Each is STATE, or STATE=CODE."""
    if value is None:
        return None
    pairs = (text.partition("=") for text in value.split(",") if text.strip())
    return {state.strip(): code.strip() or None for state, _, code in pairs}
