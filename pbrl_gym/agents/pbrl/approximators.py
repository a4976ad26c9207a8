"""Which approximator holds the default rule's values, where the user names none."""

import math

from pbrl_gym.agents.pbrl.form import Approximator, PBRLSettings
from pbrl_gym.agents.pbrl.network.inputs import MAX_CATEGORIES, count_categories
from pbrl_gym.agents.pbrl.table.form import MAX_PAIRS
from pbrl_gym.agents.pbrl.tiles import tilings
from pbrl_gym.spaces.actions import Actions
from pbrl_gym.spaces.layout import Layout

# A table must visit every state and try every joint action there. The others generalise.
_FEW_COMBINED_STATES = 65_536
_FEW_BOX_VALUES = 4096
_FEW_JOINT_ACTIONS = 64


def count_states(layout: Layout) -> float:
    """How many observations there are, or infinity."""
    return math.prod((layout.high - layout.low + 1).tolist()) if layout.whole.all() else math.inf


def _suits_a_table(layout: Layout, actions: Actions) -> bool:
    if len(actions.levels) > 1 and actions.joint > _FEW_JOINT_ACTIONS:
        return False
    if layout.dims == 1 and layout.discrete.all():  # an index has nothing to generalise from
        return True
    states, box_values = count_states(layout), (layout.high - layout.low + 1)[~layout.discrete]
    is_few = states <= _FEW_COMBINED_STATES and math.prod(box_values.tolist()) <= _FEW_BOX_VALUES
    return is_few and states * actions.joint <= MAX_PAIRS


def default_approximator(settings: PBRLSettings, layout: Layout, actions: Actions) -> Approximator:
    """The one that learns fastest in these spaces."""
    if settings.bins is not None or settings.bounds is not None:
        return "tiles"
    if _suits_a_table(layout, actions):
        return "table"
    if count_categories(layout) > MAX_CATEGORIES and layout.dims <= tilings.MAX_DIMENSIONS:
        return "tiles"
    is_one_choice = len(actions.levels) == 1 and actions.layout.whole.all()
    is_small = layout.dims <= tilings.FEW and not layout.discrete.all()
    return "tiles" if is_one_choice and is_small else "network"
