from pathlib import Path

import rfann_cli as rfann


def test_config_and_predict_accept_the_heading_of_a_renamed_column(write_files):
    data = Path(__file__).parents[1] / "cases/column-named-as-in-file/t.csv"
    config = "data: t.csv\ninputs: [gap, f_khz]\noutputs: [loss]\nmodel: {kind: mlp, hidden: [2]}\n"
    write_files({"t.csv": data.read_text(), "c.yaml": config})
    rfann.train("c.yaml")
    [model] = Path().rglob("model.h5")
    [by_heading] = rfann.predict(model, at=["gap=2", "f_khz=200"])
    [by_name] = rfann.predict(model, at=["gap=2", "freq=200kHz"])
    assert (by_heading["freq"][0], by_heading["loss"][0]) == (2e5, by_name["loss"][0])
