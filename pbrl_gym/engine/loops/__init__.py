"""The loops around the tick: on one environment, a vector, many rounds, or a user's own steps."""
