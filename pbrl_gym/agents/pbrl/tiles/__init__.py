"""PBRL's default rule with tile-coded values."""
