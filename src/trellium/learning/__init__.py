"""Estimating models from data."""
