import re
from pathlib import Path

import pytest
import yaml

import rfann_cli as rfann


def test_centering_reaches_maximum_yield_from_zero_yield(exact_model, yield_spec):
    entries = {"design": {"a": -1.5, "b": 0.5}, "vary": ["a"], "tolerances": {"a": 0.625}}
    result = rfann.estimate_yield(exact_model, yield_spec | entries, center=True)
    assert (result["before"]["yield"], result["yield"]) == pytest.approx((0, 0.8), abs=0.01)
    assert result["design"]["b"] == 0.5


def test_command_prints_designs_and_yields_before_and_after(cli, uncertain_model, yield_spec):
    Path("spec.yaml").write_text(yaml.dump(yield_spec))
    output = cli(f"yield {uncertain_model} spec.yaml --center --set trials=2000").stdout
    assert re.search(r"\ba +0\.9 +-?\d", output)
    assert re.search(r": 7\d\.\d+%.*\n.*: (99|100)\..*2,000", output)
