"""The cart-pole task of the PBRL paper (Urushibara et al.)."""

ID = "pbrl_gym/PaperCartPole-v0"
STEPS = 150
TARGET = 145
"""The mean number of successful steps that counts as learned."""
BINS = 6
BOUNDS = ((-2.4, 2.4), (-3.0, 3.0), (-0.5, 0.5), (-2.0, 2.0))
"""Position, velocity, angle and angular velocity. The paper gives no ranges; these were picked
because they reproduce its results."""
