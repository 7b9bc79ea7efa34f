"""Kernels for the default tagger."""
