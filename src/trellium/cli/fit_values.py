"""Parsing the values of the options of `trellium fit`, into what the library takes."""

import re
from collections.abc import Mapping
from dataclasses import astuple
from typing import Any

import click

from trellium.cli.options import comma_list
from trellium.families import priors

Arc = tuple[str, str]

_PRIORS: dict[str, Any] = {
    "normal": priors.NormalPrior,
    "gamma": priors.GammaPrior,
    "beta": priors.BetaPrior,
    "inverse-wishart": priors.InverseWishartPrior,
    "normal-inverse-wishart": priors.NormalInverseWishartPrior,
}


def given_priors(_: object, __: object, texts: tuple[str, ...]) -> Any:
    """The library's `prior`, from texts that are each a number or KIND:A,B, after any PART=."""
    found: dict[str | None, list[Any]] = {}
    for text in texts:
        part, _, own = text.rpartition("=")
        kind, _, numbers = own.rpartition(":")
        try:
            build = _PRIORS[kind.strip().lower()] if kind else float
            prior = build(*map(float, numbers.split(",")))
        except (KeyError, TypeError, ValueError):
            forms = "2, normal:0,2.5 or rates=gamma:2,1"
            kinds = ", ".join(_PRIORS)
            raise click.BadParameter(
                f"{text!r} is not like {forms}; the kinds are {kinds}"
            ) from None
        found.setdefault(part.strip() or None, []).append(prior)
    return {part: _one_or_all(own) for part, own in found.items()} or None


def _one_or_all(given: list[Any]) -> Any:
    """Priors of several kinds act together, whereas a later number replaces an earlier one."""
    return given if any(isinstance(own, priors.Prior) for own in given) else given[-1]


def prior_as_text(prior: Any) -> str:
    """How --prior spells a prior of plain numbers."""
    if isinstance(prior, Mapping):
        return " --prior ".join(f"{part}={prior_as_text(own)}" for part, own in prior.items())
    kind = next(name for name, own in _PRIORS.items() if own is type(prior))
    return f"{kind}:{','.join(f'{number:g}' for number in astuple(prior))}"


def given_locks(_: object, __: object, parts: tuple[str, ...]) -> Any:
    """The library's `lock`, from texts that are each PART, or PART:STATE for one row."""
    lock: dict[str, list[str] | bool] = {}
    for part, colon, state in (text.partition(":") for text in parts):
        rows = lock.get(part, [])
        lock[part] = [*rows, state] if colon and isinstance(rows, list) else True
    return lock


def state_counts(text: str) -> range:
    match = re.fullmatch(r"(\d+)(?:-(\d+))?", text)
    counts = range(int(match[1]), int(match[2] or match[1]) + 1) if match else range(0)
    if not counts or counts[0] < 1:
        raise click.BadParameter("give a number from 1, or a range such as 2-6")
    return counts


def shortest_stays(text: str) -> int | list[int]:
    steps: list[Any] = [click.IntRange(1)(item.strip()) for item in text.split(",")]
    return steps if len(steps) > 1 else int(steps[0])


def arc_list(text: str) -> list[Arc]:
    return list(map(_arc, comma_list(text)))


def _arc(text: str) -> Arc:
    """FROM-TO, or FROM>TO where the names have hyphens."""
    ends = text.replace("->", ">").split(">" if ">" in text else "-")
    if len(ends) != 2:
        raise click.BadParameter(f"{text!r} is no arc: write 1-2, or 'A>B' if a name has a -")
    return ends[0].strip(), ends[1].strip()


def covariates_on_arcs(text: str) -> dict[str, list[Arc] | None]:
    """NAME acts on all the arcs, and NAME:1-2:1-3 on those. Any other colon is part of a name."""
    found: dict[str, list[Arc] | None] = {}
    for item in comma_list(text):
        name, *arcs = item.split(":")
        if arcs and all("-" in arc or ">" in arc for arc in arcs):
            found[name.strip()] = list(map(_arc, arcs))
        else:
            found[item] = None
    return found


def states_with_codes(text: str) -> dict[str, str | None]:
    """Each item is STATE, or STATE=CODE."""
    pairs = (item.partition("=") for item in comma_list(text))
    return {state.strip(): code.strip() or None for state, _, code in pairs}


def _by_column(text: str) -> dict[str | None, list[str]]:
    """Each item is COLUMN=NAME, or else NAME for all the columns, which gets the key None."""
    found: dict[str | None, list[str]] = {}
    for item in comma_list(text):
        column, _, name = item.rpartition("=")
        found.setdefault(column.strip() or None, []).append(name.strip())
    if None in found and len(found) > 1:
        raise click.BadParameter("write COLUMN=NAME throughout, or nowhere")
    return found


def names_by_column(text: str) -> Any:
    """A list of names for all the observed columns, or a dict with a list for each."""
    found = _by_column(text)
    return found.get(None, found) or None


def one_by_column(_: click.Context, option: click.Parameter, value: str | None) -> Any:
    """A name or a whole number for all the observed columns, or a dict with one for each."""
    found = {}
    for column, (text, *others) in _by_column(value or "").items():
        if others or (option.name == "lags" and not text.isdecimal()):
            noun = "whole number" if option.name == "lags" else "name"
            raise click.BadParameter(f"give one {noun}, or one for each COLUMN= in a list")
        found[column] = int(text) if text.isdecimal() and option.name != "exposure" else text
    return found.get(None, found or None)
