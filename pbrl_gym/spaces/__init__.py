"""Observations and actions as the flat arrays that kernels read, and grids over them."""
