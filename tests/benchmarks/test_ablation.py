import importlib

import pytest

from benchmarks.bench_ablation import STUDIES

CHANGES = [each for study in STUDIES.values() for each in study.without.values()]


@pytest.mark.parametrize(("name", "value"), [pair for each in CHANGES for pair in each.items()])
def test_each_ablation_changes_a_constant_that_exists(name, value):
    path, constant = name.rsplit(".", 1)
    assert getattr(importlib.import_module(f"pbrl_gym.agents.pbrl.{path}"), constant) != value
