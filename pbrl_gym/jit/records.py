"""Arrays whose entries have named fields, for kernels."""

import numpy as np


def record(**kinds: str) -> np.dtype:
    """A type with the fields listed under each NumPy type: `record(f8="mean spread", i4="n")`."""
    listed = [(name, kind) for kind, names in kinds.items() for name in names.split()]
    # A `record`'s fields are attributes in plain Python too, as they are in kernels.
    return np.dtype((np.record, np.dtype(listed, align=True)))
