"""The states of a large graph in a few groups, which a picture can give a colour each."""

import re

import numpy as np

from trellium.arrays import Ints
from trellium.model.estimates import row_names
from trellium.model.hmm import HMM

_MOST_GROUPS = 20
_STEM = re.compile(r"(.+?)(?:\..*|[_ -]?\d+)")


def state_groups(model: HMM) -> tuple[Ints, list[str]]:
    """Each state's group, or -1 if it is silent, and the groups' names.

    The first of these to be few enough are the groups: the states; the stems of their names, such
    as the parts of a joined model; the rows of the emissions; runs of states in their order.
    """
    names = list(map(str, model.states))
    if model.arcs is None:
        return np.arange(len(names)), names
    emits = model.arcs.emits
    emitting = np.flatnonzero(emits >= 0)
    keys = [names[state] for state in emitting.tolist()]
    if len(keys) > _MOST_GROUPS and not model.state_names.is_range:
        stems = [found[1] if (found := _STEM.fullmatch(key)) else key for key in keys]
        keys = stems if len(set(stems)) > 1 else keys
    groups = np.full(len(names), -1)
    if len(distinct := list(dict.fromkeys(keys))) <= _MOST_GROUPS:
        groups[emitting] = list(map(distinct.index, keys))
        return groups, distinct
    if model.emissions.observation_space.states <= _MOST_GROUPS:
        return emits, row_names(model, _MOST_GROUPS)
    runs = np.array_split(emitting, _MOST_GROUPS // 2)
    for number, run in enumerate(runs):
        groups[run] = number
    return groups, [f"{names[run[0]]} to {names[run[-1]]}" for run in runs]
