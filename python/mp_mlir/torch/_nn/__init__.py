"""Dense layers, and the frozen weights that they read."""
