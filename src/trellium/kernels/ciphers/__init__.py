"""Kernels for substitution ciphers."""
