"""The kernels of the families of transitions."""
