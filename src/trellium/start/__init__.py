"""Families of starts: how the first state of a sequence is chosen."""

from trellium.start.base import Start
from trellium.start.free import FreeStart
from trellium.start.logit import StartLogit
from trellium.start.stationary import StationaryStart

__all__ = ["FreeStart", "Start", "StartLogit", "StationaryStart"]
