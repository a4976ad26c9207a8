"""Deciding by a signal and thresholds alone, as PBRL and the tug-of-war do."""
