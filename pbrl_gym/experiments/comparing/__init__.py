"""Comparing agents, ours and others', under one protocol."""
