import numpy as np
import pytest

import rfann_cli as rfann
from rfann_cli.training.budget import Budget
from rfann_cli.training.trainer import Trainer


@pytest.fixture
def run_on_columns(tmp_path, monkeypatch):
    """Run a config on columns of data in an empty directory; return the test results and model."""
    monkeypatch.chdir(tmp_path)

    def run(columns, directory="run", **config):
        rows = np.column_stack(list(columns.values()))
        np.savetxt("data.csv", rows, delimiter=",", header=",".join(columns), comments="")
        defaults = {"data": "data.csv", "train": {"max_epochs": 40}}
        results = rfann.run(defaults | config, folder=directory)
        return results, rfann.load(f"{directory}/model.h5")

    return run


@pytest.fixture
def expired_trainer():
    return Trainer(budget=Budget(deadline=0))
