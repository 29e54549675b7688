"""Builds MLIR text."""
