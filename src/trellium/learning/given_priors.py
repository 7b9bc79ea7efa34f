"""From the `prior` argument of training to the prior of each of a model's parameters."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from trellium.arrays import Floats
from trellium.errors import TrelliumError
from trellium.families.base import Family, cell_labels, kind_of
from trellium.families.priors import Prior
from trellium.model.parts import Parts

Priors = float | Prior | Sequence[float | Prior]
GivenPrior = Priors | Mapping[str, Priors | ArrayLike] | None
"""Dirichlet concentrations or `Prior` objects: for a whole model, or for its parts by name."""


def each_setting(given: GivenPrior) -> Iterator[tuple[str | None, Any]]:
    """The name of a part, or None for the whole model, with one prior or concentration for it."""
    by_part: Mapping[Any, Any] = given if isinstance(given, Mapping) else {None: given}
    for name, own in by_part.items():
        is_several = isinstance(own, list | tuple) and any(isinstance(p, Prior) for p in own)
        for each in own if is_several else [own]:
            yield name, each


def laid_over(parts: Parts, name: str | None, prior: Prior) -> dict[str, Prior]:
    """By the whole name of each parameter that a `prior` for the part of this `name` reaches."""
    found = {}
    suited = []
    for whole, owner, own in parts.walk():
        kind = kind_of(owner, own)
        if not prior.suits(kind, owner):
            continue
        suited.append(whole.partition(".")[2])
        is_named = f".{whole}".endswith(f".{name}")
        is_within = name is None or f".{name}." in f".{whole}"
        if is_named or (is_within and own in (prior.usual or [own])):
            found[whole] = prior.over(getattr(owner, own), kind, _shares(owner, own))
    if not found:
        where = "this model" if name is None else repr(name)
        names = ", ".join(dict.fromkeys(suited))
        advice = f"; name one of {names}" if suited else ""
        raise TrelliumError(f"prior: {type(prior).__name__} reaches nothing in {where}{advice}")
    return found


def _shares(family: Family, name: str) -> Floats:
    """1 over the number of cells that each is tied with, and 0 for one that is fixed."""
    labels = cell_labels(family, name)
    if labels is None:
        return np.ones(getattr(family, name).shape)
    _, groups, sizes = np.unique(labels, return_inverse=True, return_counts=True)
    return np.asarray((labels >= 0) / sizes[groups.reshape(labels.shape)])
