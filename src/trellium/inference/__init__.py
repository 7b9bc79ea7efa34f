"""Running the kernels over batches: cutting, threads, checks and named results."""
