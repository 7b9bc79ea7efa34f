"""Kernels for any hidden Markov model."""
