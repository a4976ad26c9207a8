"""The CV-QNN agent: its settings, and what a user can ask of the trained circuit."""

import math
import warnings
from copy import deepcopy
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Literal

import numpy as np

from pbrl_gym import checks
from pbrl_gym.agents.base import Agent
from pbrl_gym.agents.base.settings import Settings
from pbrl_gym.agents.cvqnn import airy, exact, fock, rules
from pbrl_gym.agents.cvqnn.circuit import DARK, DISPLACEMENT, MIXER, SQUEEZING, Circuit, Memory
from pbrl_gym.agents.cvqnn.library import import_tensorflow
from pbrl_gym.agents.epsilon_greedy import epsilon_greedy_odds
from pbrl_gym.aliases import Member
from pbrl_gym.engine import Rule
from pbrl_gym.storage.model_file import Content

if TYPE_CHECKING:
    from strawberryfields import Program

MAX_ARMS = 64
MAX_LAYERS = 100
MAX_CUTOFF = 100
TRUNCATION_TOLERANCE = 0.01
"""`learn` warns when a higher cutoff changes a weight by more than this."""

_DEFAULTS = {
    "regression": {"readout": "mean_photon", "learning_rate": 0.005},
    "paper": {"readout": "two_photon", "learning_rate": 0.01},
}
_CUTOFFS = {"regression": 8, "paper": 10}
_PUBLISHED_ANGLE = 0.1


@dataclass(frozen=True, kw_only=True)
class CVQNNSettings(Settings):
    """Settings of `CVQNN`. Under `rule="paper"` the defaults are those of Bunch's experiment.

    Attributes:
        rule: "regression", ours, or "paper", the thesis's algorithm 1.
        backend: "exact", the closed form, or "strawberryfields", that library on TensorFlow.
        cutoff: Fock states per mode on Strawberry Fields. Default 8, or 10 under "paper".
        layers: Repeats of mesh, squeezing and cubic phase. Above 1 needs Strawberry Fields.
        kerr: Whether a Kerr gate precedes each cubic phase gate. It needs Strawberry Fields.
        readout: "mean_photon" or, the default under "paper", "two_photon".
        epsilon: The chance of a random arm.
        learning_rate: The least share of an arm's error that a pull corrects; default 0.005.
            Under "paper", the step of gradient descent; default 0.01.
    """

    rule: Literal["regression", "paper"] = "regression"
    backend: Literal["exact", "strawberryfields"] = "exact"
    cutoff: int | None = None
    layers: int = 1
    kerr: bool = False
    readout: Literal["mean_photon", "two_photon"] | None = None
    epsilon: float = 0.1
    learning_rate: float | None = None


class CVQNN(Agent[CVQNNSettings]):
    """A continuous-variable quantum neural network for bandits, with one optical mode per arm.

    See `CVQNNSettings` for its keywords and `Agent` for the rest.

    Example:
        >>> model = CVQNN("pbrl_gym/GaussianBandit-v0", seed=0).learn(2_000)
        >>> int(model.weights().argmax())
        1
    """

    Settings = CVQNNSettings
    rule: str
    backend: str
    cutoff: int | None
    layers: int
    kerr: bool
    readout: str
    epsilon: float
    learning_rate: float

    def configure(self, settings: CVQNNSettings) -> CVQNNSettings:
        rule = checks.choice("rule", settings.rule, rules.RULES)
        checks.choice("backend", settings.backend, rules.BACKENDS)
        checks.count("the number of arms", self.n_actions, 2, MAX_ARMS)
        if not isinstance(settings.kerr, bool):
            raise TypeError(f"kerr must be True or False, not {settings.kerr!r}")
        settings = settings.with_defaults(**_DEFAULTS[rule])
        checks.choice("readout", settings.readout, ("mean_photon", "two_photon"))
        checks.number("epsilon", settings.epsilon, 0, 1)
        highest = math.inf if rule == "paper" else 1
        checks.number("learning_rate", settings.learning_rate, 0, highest, strict=True)
        layers = checks.count("layers", settings.layers, 1, MAX_LAYERS)
        self.circuit = Circuit(self.n_actions, layers, settings.kerr)
        if settings.backend == "exact":
            if layers > 1 or settings.kerr:
                raise ValueError(
                    "there is no closed form for layers above 1 or a Kerr gate: "
                    'use backend="strawberryfields"'
                )
            if not self.loading:  # a file from the other backend brings its cutoff
                settings.refuse("cutoff", under='backend="exact"')
            return replace(settings, layers=layers, cutoff=None)
        settings = settings.with_defaults(cutoff=_CUTOFFS[rule])
        cutoff = checks.count("cutoff", settings.cutoff, 3, MAX_CUTOFF)
        fock.check_size(self.circuit, cutoff)
        import_tensorflow()
        return replace(settings, layers=layers, cutoff=cutoff)

    def make_rule(self) -> Rule:
        return rules.make_rule(self.settings.rule, self.settings.backend)

    def make_memory(self, lanes: int, slots: int) -> Memory:
        s, arms, kinds = self.settings, self.n_actions, self.circuit.kinds
        two_photon, published = s.readout == "two_photon", s.rule == "paper"
        displacements = np.zeros((lanes, self.n_states, 2 * arms))
        if published:
            mobility = np.where(kinds == DISPLACEMENT, float(self.n_states > 1), 1.0)
        else:
            # At zero angles the mesh only permutes the modes, so the weights start even. With a
            # real input, symmetry would hold the mesh and the cubic phases at zero for ever.
            displacements[..., :arms], displacements[..., arms:] = rules.AMPLITUDE, math.pi / 4
            # An angle moves less the more estimates it would disturb.
            sharers = self.n_states * s.layers * np.where(kinds == MIXER, arms, 1)
            mobility = np.where(kinds == DISPLACEMENT, 1.0, 1 / sharers)
        limits = np.where((kinds == SQUEEZING) & (not two_photon), 100.0, 1e9)
        limits[:arms] = 1e3
        tabled = two_photon and s.backend == "exact"
        regressed = 0 if published else self.n_states
        return Memory(
            network=np.full((lanes, len(kinds) - 2 * arms), _PUBLISHED_ANGLE * published),
            displacements=displacements,
            action=np.zeros(lanes),
            visits=np.zeros((lanes, regressed, arms)),
            drift=np.zeros((lanes, regressed, arms)),
            rewards=np.zeros((lanes, regressed, 3)),
            gates=self.circuit.gates,
            mobility=mobility,
            limits=limits,
            airy=airy.table() if tabled else np.zeros((0, 0, 2), complex),
            angles=np.zeros((slots, len(kinds))),
            light=np.zeros((slots, arms)),
            gradient=np.zeros((slots, len(kinds))),
            work=exact.workspace(self.circuit, slots),
            two_photon=two_photon,
            cutoff=s.cutoff or 0,
            epsilon=float(s.epsilon),
            learning_rate=float(self.learning_rate),
        )

    def unpack(self, saved: Content) -> None:
        super().unpack(saved)
        if not all(np.isfinite(array).all() for array in self.pack().values()):
            raise ValueError("the saved circuit is damaged: its parameters are not all finite")

    def odds(self, rows: np.ndarray, states: np.ndarray, values: np.ndarray) -> np.ndarray:
        epsilon = np.full((len(states), 1), float(self.settings.epsilon))
        published = self.settings.rule == "paper"
        if not published:
            epsilon[
                self.memory.visits[0, states].sum(axis=1) < rules.WARM_UP_PULLS * self.n_actions
            ] = 1
        return epsilon_greedy_odds(values, epsilon, ties_to_first=published)

    def check_training(self) -> None:
        """On Strawberry Fields, warn if the cutoff distorts the last context's weights."""
        if self.settings.backend != "exact":
            context = max(0, self.session.workspace.slots().state[0])
            error = self._truncation_error(int(context))
            if not error <= TRUNCATION_TOLERANCE:
                cutoff = self.memory.cutoff
                warnings.warn(
                    f"truncation at cutoff {cutoff} distorts the weights: one changes by "
                    f"{error:.2g} at cutoff {cutoff + fock.FINER}. Raise cutoff, or for one layer "
                    'with no Kerr gate use backend="exact"',
                    RuntimeWarning,
                    stacklevel=3,
                )

    @property
    def parameters(self) -> dict[str, np.ndarray]:
        """The angles by kind of gate, as views: writing to them changes the model.

        "amplitude" and "phase" are the displacements, (contexts, arms). "mesh" is (layers, pairs of
        modes), and "squeezing", "cubic" and any "kerr" are (layers, arms).
        """
        amplitude, phase = np.split(self.memory.displacements[0], 2, axis=1)
        network = self.circuit.by_name(self.memory.network[0])
        return {"amplitude": amplitude, "phase": phase, **network}

    def weights(self, observation: Member | None = None) -> np.ndarray:
        """Each arm's share of the readout: shape (arms,), or (n, arms) for a batch of contexts."""
        _, states, values, batch = self.inspect(self._or_only(observation))
        values[states < 0] = 1 / self.n_actions
        return values if batch else values[0]

    def to_program(self, observation: Member | None = None) -> "Program":
        """The circuit behind `weights`, as a Strawberry Fields `Program` with no measurement."""
        memory = self._laid_out(self._context(observation))
        return fock.program(memory.gates, memory.angles[0])

    def truncation_error(self, observation: Member | None = None) -> float:
        """The most that a weight changes when the cutoff is raised by 4; 0 with no cutoff."""
        context = self._context(observation)
        return 0.0 if self.settings.backend == "exact" else self._truncation_error(context)

    def _truncation_error(self, context: int) -> float:
        memory, shares = self._laid_out(context), []
        for cutoff in memory.cutoff, memory.cutoff + fock.FINER:
            fock.measure(memory._replace(cutoff=cutoff), 0)
            light = memory.light[0] + DARK
            shares.append(light / light.sum())
        return float(abs(shares[0] - shares[1]).max())

    def _laid_out(self, context: int) -> Memory:
        """The memory, with the context's angles laid out in a slot of its own."""
        m = self.memory
        memory = m._replace(angles=m.angles[:1].copy(), light=m.light[:1].copy())
        rules.set_angles(memory, 0, 0, context, m.action[0])
        return memory

    def _context(self, observation: Member | None) -> int:
        _, states, _, _ = self.inspect(self._or_only(observation))
        if len(states) != 1:
            raise ValueError(f"a circuit is for one observation, not a batch of {len(states)}")
        return max(0, int(states[0]))  # during the grid's warm-up, all contexts are still alike

    def _or_only(self, observation: Member | None) -> Member:
        """`observation`, or in place of None one from the only context."""
        if observation is not None:
            return observation
        if self.n_states > 1:
            raise ValueError(f"this bandit has {self.n_states:,} contexts: pass an observation")
        space = deepcopy(self.observation_space)  # sampling moves a space's generator
        space.seed(0)
        return space.sample()
