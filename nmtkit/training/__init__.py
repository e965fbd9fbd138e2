"""One trainer, and the objectives that feed it."""
