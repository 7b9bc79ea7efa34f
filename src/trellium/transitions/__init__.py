"""Families of transitions: how the chain moves from state to state."""

from trellium.transitions.base import Transitions
from trellium.transitions.logit import TransitionLogit
from trellium.transitions.matrix import TransitionMatrix
from trellium.transitions.rates import TransitionRates

__all__ = ["TransitionLogit", "TransitionMatrix", "TransitionRates", "Transitions"]
