"""Families of transitions: how the chain moves from state to state."""

from trellium.transitions.arcs import TransitionArcs
from trellium.transitions.base import Transitions
from trellium.transitions.durations import GeometricDurations, SemiMarkov, TransitionDurations
from trellium.transitions.logit import TransitionLogit
from trellium.transitions.matrix import TransitionMatrix
from trellium.transitions.rates import TransitionRates
from trellium.transitions.shaped_durations import GammaDurations, NegativeBinomialDurations

__all__ = [
    "GammaDurations",
    "GeometricDurations",
    "NegativeBinomialDurations",
    "SemiMarkov",
    "TransitionArcs",
    "TransitionDurations",
    "TransitionLogit",
    "TransitionMatrix",
    "TransitionRates",
    "Transitions",
]
