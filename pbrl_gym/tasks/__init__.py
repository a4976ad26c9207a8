"""What can be known about a user's environment: its origin, wrappers and generators."""
