"""Stepping other people's environments, and reading what they report, in one form."""
