"""Averaging many independent learning rounds."""
