import pytest

from rfann_cli.pipeline.config import Config
from rfann_cli.pipeline.config_loader import Document


@pytest.mark.parametrize(
    ("section", "overrides", "expected_kind"),
    [
        ({"hidden": [8]}, ["model.hidden=[4]"], "mlp"),
        ({"hidden": [8]}, ["model.kind=auto", "model.effort=0.1"], "auto"),
        ({"effort": 0.1}, ["model.hidden=[8]"], "auto"),
        ({}, ["model.hidden=[8]"], "mlp"),
        ({}, ["model.hidden=[8]", "model.effort=0.1"], "auto"),
        ({"hidden": [8]}, ["model={hidden: [8], effort: 0.1}"], "auto"),
    ],
)
def test_override_keeps_the_model_kind_of_the_config(section, overrides, expected_kind):
    document = Document.read({"data": "d.csv", "inputs": "a", "outputs": "y", "model": section})
    document.apply_overrides(overrides)
    assert document.validate(Config).model.kind == expected_kind


def test_override_with_a_key_of_another_kind_is_refused(cli, write_config):
    output = cli(["train", write_config("d.csv", "a", "y"), "--set", "model.effort=0.1"], 2).output
    assert "--set: model.effort" in output
    assert "model.kind=auto" in output
