"""Adapters for the libraries that mp is timed against."""
