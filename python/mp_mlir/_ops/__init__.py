"""The Python function of each op, and the embedding tables."""
