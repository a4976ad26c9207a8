"""Strawberry Fields: the exported program, and training on the library itself."""

import subprocess
import sys

import gymnasium as gym
import numpy as np
import pytest

from pbrl_gym import CVQNN
from pbrl_gym.agents.cvqnn import import_strawberryfields

LIBRARY = {"backend": "strawberryfields"}


def two_arms():
    return gym.make("pbrl_gym/GaussianBandit-v0", means=[-3, -2], sigma=0.3)


@pytest.mark.parametrize(("arms", "cutoff", "tolerance"), [(2, 40, 1e-7), (3, 18, 1e-4)])
def test_exact_weights_match_the_fock_backend(circuit, arms, cutoff, tolerance):
    mean, two = (circuit(arms, 0.15, readout=name) for name in ("mean_photon", "two_photon"))
    for model in mean, two:
        model.parameters["amplitude"][:] += [0.5, -0.4, 0.3][:arms]
        model.parameters["mesh"][:] *= 10
    engine = import_strawberryfields().Engine("fock", backend_options={"cutoff_dim": cutoff})
    odds = abs(engine.run(mean.to_program(1)).state.ket()) ** 2
    photons = np.array([(odds * counts).sum() for counts in np.indices(odds.shape)])
    pairs = np.array([odds[tuple(counts)] for counts in 2 * np.eye(arms, dtype=int)])
    np.testing.assert_allclose(mean.weights(1), photons / photons.sum(), atol=tolerance)
    np.testing.assert_allclose(two.weights(1), pairs / pairs.sum(), atol=tolerance)


@pytest.mark.parametrize("readout", ["mean_photon", "two_photon"])
@pytest.mark.parametrize(("arms", "size"), [(2, 0.0), (2, 1e-9), (3, 0.0), (2, 0.05)])
def test_both_backends_take_the_same_step(circuit, readout, arms, size):
    models = [circuit(arms, size, readout=readout, **k) for k in ({}, LIBRARY | {"cutoff": 22})]
    for model in models:
        model.memory.displacements[..., 0] -= 0.5
        model.parameters["amplitude"][:, 1] += 0.3  # a third mode's stays at exactly zero
        model.parameters["phase"][:] += np.arange(arms) + 1
        model.session.learner.memory = model.memory._replace(learning_rate=1e-3)
        model.learn(1)
    exact, library = (model.parameters for model in models)
    assert abs(exact["cubic"]).max() > 1e-5
    for name in exact:
        np.testing.assert_allclose(library[name], exact[name], atol=1e-7)


@pytest.mark.filterwarnings("ignore:truncation")
@pytest.mark.parametrize("size", [0.0, 0.1])
def test_two_layers_with_kerr_gates_follow_finite_differences(circuit, step_and_slope, size):
    model = circuit(2, size, layers=2, kerr=True, cutoff=6, readout="mean_photon", **LIBRARY)
    model.parameters["amplitude"][:] += 0.3
    model.parameters["phase"][:] += [1, 2]
    moved, slope = step_and_slope(model)
    np.testing.assert_allclose(moved, slope, atol=1e-5)
    gates = [type(command.op).__name__[0] for command in model.to_program(0).circuit]
    assert "".join(gates) == "DD" + 2 * "BBSSKKVV"


def test_the_default_rule_learns_on_the_library_and_moves_between_backends(tmp_path):
    model = CVQNN(two_arms(), seed=0, **LIBRARY).learn(30)
    assert model.engine == "python"
    assert model.weights()[1] > 0.7
    assert 0 < model.truncation_error() < 1e-3
    twin = CVQNN(two_arms(), seed=0).learn(30)
    np.testing.assert_allclose(model.weights(), twin.weights(), atol=1e-3)
    for source, backend in (model, "exact"), (twin, "strawberryfields"):
        source.save(tmp_path / "model")
        moved = CVQNN.load(tmp_path / "model", backend=backend)
        assert moved.settings.backend == backend
        np.testing.assert_allclose(moved.weights(), source.weights(), atol=1e-3)


def test_a_cutoff_that_distorts_the_weights_is_reported():
    model = CVQNN(two_arms(), seed=0, cutoff=4, **LIBRARY)
    model.parameters["amplitude"][:] = [2.0, 1.0]
    with pytest.warns(RuntimeWarning, match="truncation at cutoff 4"):
        model.learn(1)


@pytest.mark.parametrize(("arms", "cutoff"), [(8, None), (64, 3), (4, 100), (2, 100)])
def test_a_state_too_large_is_refused(arms, cutoff):
    env = gym.make("pbrl_gym/GaussianBandit-v0", means=np.zeros(arms))
    with pytest.raises(ValueError, match="GiB"):
        CVQNN(env, cutoff=cutoff, **LIBRARY)


def test_a_fresh_process_exports_a_program_and_keeps_no_stand_ins():
    script = """
import sys, warnings
from pbrl_gym import CVQNN
model = CVQNN("pbrl_gym/GaussianBandit-v0").learn(100)
assert not {"strawberryfields", "tensorflow"} & sys.modules.keys()
style = warnings.formatwarning
program = model.to_program()
import strawberryfields, scipy.integrate
assert isinstance(program, strawberryfields.Program) and len(program) == 24
assert not hasattr(scipy.integrate, "simps") and warnings.formatwarning is style
assert "pkg_resources" not in sys.modules or sys.modules["pkg_resources"].__spec__
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "strawberryfields", None)
    with pytest.raises(ImportError, match="quantum extra"):
        CVQNN(two_arms()).to_program()
