"""The agents of a comparison, from the ways in which users name them."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple, TypeAlias, TypeGuard

from pbrl_gym import agents as ours
from pbrl_gym import checks
from pbrl_gym.aliases import Keywords, Space
from pbrl_gym.experiments.interfaces import Trainable
from pbrl_gym.interop import sb3
from pbrl_gym.sources import Source
from pbrl_gym.spaces.actions import MAX_ACTIONS, Actions

AgentKind: TypeAlias = str | Callable[..., Trainable]
"""An agent's name, or what builds it from an environment."""
GivenAgent: TypeAlias = AgentKind | tuple[AgentKind, Mapping[str, object]]
GivenAgents: TypeAlias = GivenAgent | Sequence[GivenAgent] | Mapping[str, GivenAgent]

_FORMS = "a name, a class with learn and predict, or a pair of one of those and its keywords"


class AgentSpec(NamedTuple):
    """An agent's name or class, its keywords, and the user's own label for it."""

    kind: AgentKind
    keywords: Keywords
    alias: str | None = None

    def load(self) -> Callable[..., Trainable]:
        """The class. SB3 is imported only now, in the process that trains it."""
        if not isinstance(self.kind, str):
            return self.kind
        if self.kind in sb3.ALGORITHMS:
            return sb3.algorithm(self.kind)
        return ours.agent_class(self.kind)

    @property
    def name(self) -> str:
        """The class's name."""
        if isinstance(self.kind, str):
            return ours.NAMES.get(self.kind, self.kind.upper())
        return getattr(getattr(self.kind, "func", self.kind), "__name__", "agent")

    def label(self, *notes: str, name: str | None = None) -> str:
        """The name, with `notes` (a rule, or the origin of its settings) and then the keywords."""
        given = (f"{key}={value!r:.60}" for key, value in self.keywords.items() if key != "zoo")
        said = {note.partition("=")[0] for note in notes}
        listed = [*notes, *(each for each in given if each.partition("=")[0] not in said)]
        label = (name or self.name) + (f" ({', '.join(listed)})" if listed else "")
        return label if self.alias is None else f"{self.alias}: {label}"


def default_names(actions: Space) -> list[str]:
    """PBRL, and whichever of Q-learning and SB3's algorithms can act in this space."""
    tabular = ["q"] if Actions(actions).joint <= MAX_ACTIONS else []
    return ["pbrl", *tabular, *sb3.algorithms_for(actions)]


def agent_specs(agents: object, source: Source | None = None) -> list[AgentSpec]:
    """Checked specs from `compare`'s `agents`. `source` goes to those that read a signal."""
    if isinstance(agents, str):
        agents = [name.strip() for name in agents.split(",") if name.strip()]
    elif callable(agents) or _is_pair(agents):
        agents = [agents]
    if isinstance(agents, Mapping):
        found = [_agent_spec(entry, str(alias)) for alias, entry in agents.items()]
    elif isinstance(agents, list | tuple):
        found = [_agent_spec(entry, None) for entry in agents]
    else:
        raise TypeError(f"agents must be a list, each {_FORMS}; got {agents!r:.80}")
    if not found:
        raise ValueError("there are no agents to compare: name at least one")
    if source is not None:
        readers = [each for each in found if _reads_signal(each)]
        if not readers:
            raise ValueError("none of these agents reads a signal: remove the source, or add pbrl")
        for each in readers:
            each.keywords.setdefault("source", source)
    return found


def _is_pair(entry: object) -> TypeGuard[tuple[object, Keywords]]:
    return isinstance(entry, tuple | list) and len(entry) == 2 and isinstance(entry[1], Mapping)


def _agent_spec(entry: object, alias: str | None) -> AgentSpec:
    kind, keywords = entry if _is_pair(entry) else (entry, {})
    if isinstance(kind, str) and ":" in kind:
        kind = ours.agent_class(kind)
    if isinstance(kind, str):
        kind = checks.choice("an agent's name", kind.lower(), [*ours.NAMES, *sb3.ALGORITHMS])
    elif not callable(kind):
        raise TypeError(f"an agent must be {_FORMS}; got {kind!r:.80}")
    elif isinstance(kind, type) and not (hasattr(kind, "learn") and hasattr(kind, "predict")):
        raise TypeError(f"{kind.__name__} needs a learn and a predict method")
    if "seed" in keywords:
        raise ValueError("each run has a seed of its own: set the comparison's seeds instead")
    return AgentSpec(kind, dict(keywords), alias)


def _reads_signal(spec: AgentSpec) -> bool:
    settings = None if spec.kind in sb3.ALGORITHMS else getattr(spec.load(), "Settings", None)
    return isinstance(settings, type) and issubclass(settings, ours.SignalSettings)
