"""Solving substitution ciphers."""
