"""Training text, and how it becomes batches."""
