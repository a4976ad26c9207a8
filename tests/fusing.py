"""Generators that round `uniform` as chosen, whatever the NumPy that is installed does."""

from fractions import Fraction

import numpy as np


class PlainGenerator(np.random.Generator):
    """Rounds the product, and then the sum."""

    def scale(self, low, width, fraction):
        return low + width * fraction

    def uniform(self, low=0.0, high=1.0, size=None):
        fractions = self.random(size)
        scaled = [self.scale(low, high - low, each) for each in np.ravel(fractions).tolist()]
        return scaled[0] if size is None else np.reshape(scaled, size)


class FusingGenerator(PlainGenerator):
    """Rounds once, as NumPy's wheel for macOS on arm64 does."""

    def scale(self, low, width, fraction):
        return float(Fraction(low) + Fraction(width) * Fraction(fraction))
