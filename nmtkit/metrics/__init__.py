"""Corpus measures as per-sentence statistics, and their bootstrap intervals."""
