"""The conditions that a model trained under, beyond its spaces. Scoring and resuming need them."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np

from pbrl_gym.interop.normalization import Normalization
from pbrl_gym.spaces.layout import Layout
from pbrl_gym.storage.model_file import Content, copy_into
from pbrl_gym.tasks.origin import Record, Snapshot
from pbrl_gym.tasks.state import EnvState
from pbrl_gym.tasks.wrapper_statistics import Statistics


@dataclass(frozen=True)
class Conditions:
    """What is known of the environment that a model last trained on."""

    origin: Record | Snapshot | None = None
    env_states: list[EnvState] | None = None
    """Where each environment had got to, until training resumes from there."""
    normalization: Normalization | None = None
    """What to undo in the observations that `predict` is given."""
    wrapper_statistics: list[Statistics] = field(default_factory=list)
    altered_by: tuple[str, ...] = ()
    """The `VecEnv` wrappers that changed its observations or actions, and kept their spaces."""
    undoes_under_wrappers: bool = True
    """Whether it learns in the environment's units when `VecNormalize` is not outermost."""

    @property
    def origin_record(self) -> Record | None:
        """The origin as a model file holds it, before it is checked."""
        return self.origin.record() if isinstance(self.origin, Snapshot) else self.origin

    def pack(self) -> Content:
        """The fields as a model file holds them."""
        scales = None if self.normalization is None else self.normalization.scales()
        return vars(self) | {"origin": self.origin_record, "normalization": scales}

    @classmethod
    def unpack(cls, saved: Content, layout: Layout) -> Self:
        """The conditions in `pack`'s result."""
        normalization = None
        if saved["normalization"] is not None:
            scales = np.empty((2, layout.rows))
            copy_into(scales, saved["normalization"], "normalization")
            normalization = Normalization(layout, saved=scales)
        return cls(
            origin=saved["origin"],
            env_states=saved["env_states"],
            normalization=normalization,
            wrapper_statistics=list(saved["wrapper_statistics"]),
            altered_by=tuple(map(str, saved["altered_by"])),
            undoes_under_wrappers=bool(saved["undoes_under_wrappers"]),
        )

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"origin": self.origin_record}
