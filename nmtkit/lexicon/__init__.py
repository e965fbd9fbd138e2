"""Bilingual word lists induced without parallel text."""
