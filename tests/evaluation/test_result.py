import json
from pathlib import Path

import numpy as np
import pytest

from rfann_cli.data.table import Exclusion
from rfann_cli.evaluation.result import TestResult, read_test_result
from rfann_cli.io import artifacts

RELEASED_TEST_PATH = Path(__file__).parents[1] / "released/format-1/test.h5"


def test_result_of_release_0_3_0_serializes_to_its_stored_members():
    stored = artifacts.read_tree(RELEASED_TEST_PATH)["results"]
    assert json.dumps(read_test_result(RELEASED_TEST_PATH).to_dict()) == json.dumps(stored)


def test_result_round_trips_through_json_and_hdf5(evaluate_linear_model, freq, tmp_path):
    exclusion = Exclusion("non_finite", 2, "Removed.", {"die": np.array([9, np.nan])})
    result = evaluate_linear_model({"y": freq + 1}, [1], {"max_rms_error": "1%"}, (exclusion,))
    mapping = json.loads(json.dumps(result.to_dict(), allow_nan=False))
    assert mapping["limits"] == [
        {"measure": "rms_error", "scope": "", "limit": 0.01, "error": 0.25, "met": False}
    ]
    assert mapping["exclusions"][0]["points"] == {"die": [9, None]}
    assert TestResult.from_dict(mapping) == result
    artifacts.write_tree(tmp_path / "test.h5", "test", {"results": result.to_dict()})
    assert read_test_result(tmp_path / "test.h5") == result


@pytest.mark.parametrize(
    ("key", "value"), [("verdict", "fine"), ("outputs", []), ("rows", None), ("rms_error", None)]
)
def test_invalid_or_missing_member_is_named_in_the_error(tmp_path, key, value):
    results = read_test_result(RELEASED_TEST_PATH).to_dict() | {key: value}
    artifacts.write_tree(tmp_path / "test.h5", "test", {"results": results})
    with pytest.raises(artifacts.DamagedArtifactError, match=f"results.*{key}"):
        read_test_result(tmp_path / "test.h5")
