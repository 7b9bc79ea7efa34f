"""Families of transitions: how the chain moves from state to state."""

from trellium.transitions.base import Transitions
from trellium.transitions.matrix import TransitionMatrix

__all__ = ["TransitionMatrix", "Transitions"]

FAMILIES: tuple[type[Transitions], ...] = (TransitionMatrix,)
