"""Packed arrays, the Numba kernels, the one EM loop, and the ways to spread it over shards."""
