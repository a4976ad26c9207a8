import io
import json
import zipfile

import gymnasium as gym
import numpy as np
import pytest

from pbrl_gym import PBRL, Agent, QLearning
from pbrl_gym.sources import Normal, Recording, Surrogate
from pbrl_gym.storage import model_file
from tests.toys import assert_same


@pytest.fixture
def path(tmp_path):
    QLearning("FrozenLake-v1", seed=0).learn(500).save(tmp_path / "model")
    return tmp_path / "model.zip"


def rewrite(path, change):
    with zipfile.ZipFile(path) as old:
        members = {name: old.read(name) for name in old.namelist()}
    header = json.loads(members.pop("model.json"))
    change(header, members)
    with zipfile.ZipFile(path, "w") as new:
        for name, content in (members | {"model.json": json.dumps(header)}).items():
            new.writestr(name, content)


def npy(array):
    file = io.BytesIO()
    np.save(file, array)
    return file.getvalue()


def test_it_holds_only_json_and_arrays(path):
    with zipfile.ZipFile(path) as file:
        assert {name.rpartition(".")[2] for name in file.namelist()} == {"json", "npy"}
        assert json.loads(file.read("model.json"))["version"] == 3
    assert type(Agent.load(path)) is QLearning


def test_names_and_open_files(tmp_path):
    model, file = QLearning("FrozenLake-v1").learn(50), io.BytesIO()
    for target in (tmp_path / "new" / "lr_0.5", tmp_path / "new" / "b.zip", file):
        model.save(target)
        assert_same(QLearning.load(target), model)
    assert sorted(each.name for each in (tmp_path / "new").iterdir()) == ["b.zip", "lr_0.5.zip"]


def test_a_recording_travels_inside(tmp_path):
    source = Surrogate(Recording(np.sin(np.arange(100.0)), 1e-11), shuffle=2)
    model = PBRL("CartPole-v1", rule="paper", source=source).learn(250)
    model.save(tmp_path / "model")
    loaded = PBRL.load(tmp_path / "model")
    assert loaded.settings.source == source and loaded.signal_passes == 2.5


def test_a_users_source_class_is_asked_for(tmp_path):
    class Mine(Normal):
        pass

    PBRL("CartPole-v1", rule="paper", source=Mine()).save(tmp_path / "model")
    with pytest.raises(ValueError, match="source="):
        PBRL.load(tmp_path / "model")
    assert isinstance(PBRL.load(tmp_path / "model", source=Mine()).settings.source, Mine)


def test_the_environments_keywords_are_kept(tmp_path):
    schedule = {0: [0.0, 1.0], 5: [1.0, 0.0]}
    QLearning(gym.make("pbrl_gym/SwitchingBandit-v0", schedule=schedule)).save(tmp_path / "model")
    assert QLearning.load(tmp_path / "model").origin["kwargs"]["schedule"] == schedule


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda header, _: header.update(version=4), "newer"),
        (lambda header, _: header.update(format="other"), "not a pbrl-gym model"),
        (lambda header, _: header.update(agent="os.system"), "holds a os.system model"),
        (lambda header, _: header.pop("memory"), "damaged"),
        (lambda header, _: header["action_space"].update(n=3), "does not fit"),
        (lambda header, _: header["observation_space"].update(n=10**12), "limit"),
        (lambda header, _: header["settings"].update(gamma=7), "gamma"),
        (lambda _, members: members.pop("random.npy"), "damaged"),
        (
            lambda _, members: members.update({"random.npy": npy(np.array([print]))}),
            "no plain array",
        ),
        (
            lambda _, members: members.update({"random.npy": npy(np.zeros(99))[:200]}),
            "no plain array",
        ),
    ],
)
def test_altered_files_are_refused(path, change, cause):
    rewrite(path, change)
    with pytest.raises(ValueError, match=cause):
        QLearning.load(path)


def test_cut_foreign_and_oversized_files_are_refused(path, monkeypatch):
    whole = path.read_bytes()
    with pytest.raises(ValueError, match=r"QLearning\.load"):
        PBRL.load(path)
    with pytest.raises(ValueError, match=r"observation space is Discrete\(16\)"):
        QLearning.load(path, "FrozenLake8x8-v1")
    with monkeypatch.context() as patch, pytest.raises(ValueError, match="limit"):
        patch.setattr(model_file, "MAX_BYTES", 100)
        QLearning.load(path)
    for content in (b"", b"text", whole[: len(whole) // 2], whole[:60] + bytes(40) + whole[100:]):
        path.write_bytes(content)
        with pytest.raises(ValueError, match="damaged"):
            QLearning.load(path)
    with pytest.raises(FileNotFoundError):
        QLearning.load(path.with_name("absent"))


def test_a_failed_save_keeps_the_old_file(path, monkeypatch):
    def full(*_, **__):
        raise OSError("No space left on device")

    whole = path.read_bytes()
    monkeypatch.setattr(np.lib.format, "write_array_header_1_0", full)
    with pytest.raises(OSError, match="No space"):
        QLearning("Taxi-v4").save(path)
    assert path.read_bytes() == whole and list(path.parent.iterdir()) == [path]


def test_training_a_loaded_model_needs_an_environment(path):
    with pytest.raises(ValueError, match="env="):
        QLearning.load(path).learn(1)
