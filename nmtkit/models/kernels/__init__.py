"""Attention for CPUs, compiled by numba. At the length of a sentence it is several times faster than torch's."""
