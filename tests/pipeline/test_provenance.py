import numpy as np
import pytest

import rfann_cli as rfann


@pytest.mark.parametrize(
    ("stage", "kinds", "override", "key"),
    [
        ("generate", ["samples"], "sample.count=30", "sample.count"),
        ("generate", ["samples"], "inputs.length.range=[2, 7]", "inputs.length.range"),
        ("split", ["data"], "inputs.freq.sweep=9", "inputs.freq.sweep"),
        ("scale", ["split"], "split.validation=0.3", "split.validation"),
        ("train", ["scaled"], "scale.length=log", "scale"),
        ("train", ["scaled"], "outputs=[S11]", "outputs"),
        ("train", ["scaled"], "seed=1", "seed"),
        ("test", ["model", "scaled"], "model.hidden=[7]", "model.hidden"),
    ],
)
def test_contradicted_setting_is_refused(line_config, stage, kinds, override, key):
    rfann.train(line_config)
    inputs = [f"runs/line/{kind}.h5" for kind in kinds]
    with pytest.raises(rfann.RfannError, match=f"{kinds[0]}.h5 was made with {key} = "):
        getattr(rfann, stage)(line_config, inputs=inputs, output="x.h5", overrides=[override])


@pytest.mark.parametrize(("stage", "kind"), [("train", "split"), ("scale", "scaled")])
def test_setting_that_the_stage_applies_may_change(line_config, stage, kind):
    rfann.scale(line_config)
    inputs, overrides = [f"runs/line/{kind}.h5"], ["scale.length=log"]
    path = getattr(rfann, stage)(line_config, inputs=inputs, output="x.h5", overrides=overrides)
    if stage == "scale":
        path = rfann.train(line_config, inputs=[path], output="y.h5", overrides=overrides)
    assert rfann.load(path).inputs[0].transform == "log"


def test_changed_inputs_of_imported_data_are_refused(write_config):
    x = np.random.default_rng(0).uniform(1, 2, (20, 2))
    np.savetxt("d.csv", np.c_[x, x.prod(axis=1)], delimiter=",", header="a,b,y", comments="")
    scaled = rfann.scale(config := write_config("d.csv", "a, b", "y"))
    with pytest.raises(rfann.RfannError, match=r'made with inputs = \["a", "b"\]'):
        rfann.train(config, inputs=[scaled], output="x.h5", overrides=["inputs=[a]"])
