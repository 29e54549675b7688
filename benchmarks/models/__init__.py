"""The families of rows that time a whole model."""
