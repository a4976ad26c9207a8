"""PBRL's default rule for discrete states, with values from a learned model of the task."""
