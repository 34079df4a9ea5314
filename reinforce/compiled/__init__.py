"""What the compiled kernels are made of: caching, SIMD vectors and random streams."""

CACHE_LINE = 64  # bytes
