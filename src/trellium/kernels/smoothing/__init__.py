"""The recursions of a filter that also looks a fixed number of steps back."""
