"""The training loop, validation, and a run's folder."""
