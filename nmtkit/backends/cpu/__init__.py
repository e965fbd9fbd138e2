"""Kernels compiled by numba for CPUs, where at the size of a sentence they are several times faster than torch."""
