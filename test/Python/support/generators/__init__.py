"""Draws random programs from a seed: of mp ops, of linalg and of PyTorch."""
