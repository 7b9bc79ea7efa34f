"""Emission families: what each state puts out."""
