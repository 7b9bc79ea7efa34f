"""Compiled loops: arrays in, arrays out. Indexing is unchecked, so callers validate first."""
