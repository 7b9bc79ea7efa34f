"""Solving substitution ciphers."""

from trellium.ciphers.language import LetterModel
from trellium.ciphers.making import encipher
from trellium.ciphers.solver import Solution, decipher

__all__ = ["LetterModel", "Solution", "decipher", "encipher"]
