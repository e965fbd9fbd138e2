"""Measures of a table of translations, a module or folder each."""
