"""Solving substitution ciphers."""

from trellium.ciphers.language import LetterModel
from trellium.ciphers.solver import Solution, decipher, encipher

__all__ = ["LetterModel", "Solution", "decipher", "encipher"]
