"""The families of rows that time a single op."""
