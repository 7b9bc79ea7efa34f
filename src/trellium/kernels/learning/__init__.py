"""Loops of training itself, on the parameters of a few models."""
