"""Searching for an agent's settings."""
