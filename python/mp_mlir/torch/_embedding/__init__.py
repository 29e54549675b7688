"""Embedding modules, and the optimizer that is fused into their backward pass."""
