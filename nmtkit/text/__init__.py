"""Strings: languages, casing, words, Moses, the vocabulary and perturbation."""
