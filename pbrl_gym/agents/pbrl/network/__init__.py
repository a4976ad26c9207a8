"""PBRL's default rule with values from a small neural network."""
