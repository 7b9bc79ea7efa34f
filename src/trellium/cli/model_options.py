"""The options of `trellium fit` that give priors, or say what each observed column depends on."""

from collections.abc import Mapping
from dataclasses import astuple
from typing import Any

import click

from trellium.families import priors

_PRIORS: dict[str, Any] = {
    "normal": priors.NormalPrior,
    "gamma": priors.GammaPrior,
    "beta": priors.BetaPrior,
    "inverse-wishart": priors.InverseWishartPrior,
    "normal-inverse-wishart": priors.NormalInverseWishartPrior,
}


def given_priors(_: object, __: object, texts: tuple[str, ...]) -> Any:
    """As the library takes them. Each is a number or KIND:A,B, after any PART=."""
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
    return given if any(isinstance(own, priors.Prior) for own in given) else given[-1]


def prior_as_text(prior: Any) -> str:
    """The reverse, for one prior of plain numbers."""
    if isinstance(prior, Mapping):
        return " --prior ".join(f"{part}={prior_as_text(own)}" for part, own in prior.items())
    kind = next(name for name, own in _PRIORS.items() if own is type(prior))
    return f"{kind}:{','.join(f'{number:g}' for number in astuple(prior))}"


def _by_column(value: str) -> dict[str | None, list[str]]:
    """Each is NAME, for all the observed columns; or COLUMN=NAME, for that one."""
    found: dict[str | None, list[str]] = {}
    for text in filter(str.strip, value.split(",")):
        column, _, name = text.rpartition("=")
        found.setdefault(column.strip() or None, []).append(name.strip())
    if None in found and len(found) > 1:
        raise click.BadParameter("write COLUMN=NAME throughout, or nowhere")
    return found


def names_by_column(_: object, __: object, value: str | None) -> Any:
    found = _by_column(value or "")
    return found.get(None, found) or None


def one_by_column(_: object, option: click.Parameter, value: str | None) -> Any:
    """A name or a whole number."""
    found = {}
    for column, (text, *others) in _by_column(value or "").items():
        if others or (option.name == "lags" and not text.isdecimal()):
            noun = "whole number" if option.name == "lags" else "name"
            raise click.BadParameter(f"give one {noun}, or one for each COLUMN= in a list")
        found[column] = int(text) if text.isdecimal() and option.name != "exposure" else text
    return found.get(None, found or None)
