"""Word aligners, and the word order that their links imply."""
