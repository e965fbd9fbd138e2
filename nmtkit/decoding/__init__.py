"""Search, and translation of text and tables."""
