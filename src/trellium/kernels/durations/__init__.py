"""The recursions for states whose stays have distributions of their own."""
