"""The hidden Markov model, and the ways to store one."""

from trellium.model.hmm import HMM

__all__ = ["HMM"]
