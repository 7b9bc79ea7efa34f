"""The algorithms, on arrays. Nothing here knows a model or a family."""
