"""Inference for semi-Markov chains, where each state has its own distribution of stays."""
