"""Scoring a trained model on batches of episodes."""
