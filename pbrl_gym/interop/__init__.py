"""Everything that knows about Stable-Baselines3."""
