"""Public corpora by name, as a folder that `preprocess` reads."""
