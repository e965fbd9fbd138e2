"""Corpora: preparing a data folder, reading it, and the generated toy corpus."""
