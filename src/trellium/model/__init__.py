"""The hidden Markov model, and the ways to store one."""
