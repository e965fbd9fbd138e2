"""Layer-wise relevance propagation: how much the source and the prefix each contribute to a prediction."""
