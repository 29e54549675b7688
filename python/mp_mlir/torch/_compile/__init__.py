"""The `torch.compile` back end, and `export` and `explain`, which are built on it."""
