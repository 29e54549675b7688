"""Builds MLIR text, for the package's own ops and for every front end. It knows no framework.

`tensors`, `values`, `sizes` and `shapes` need SymPy, which the package does not require. Only front
ends import them.
"""
