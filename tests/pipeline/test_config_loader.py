import json

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from rfann_cli.pipeline.config import Config
from rfann_cli.pipeline.config_loader import Document
from rfann_cli.utils.errors import UsageError


@pytest.mark.parametrize(
    "case", ["colon-range", "exponents", "leading-zero", "no-on-off", "underscore"]
)
def test_plain_scalars_follow_yaml_1_2(cases, case):
    expected = json.loads((cases / f"yaml-{case}/expected.json").read_text())["config"]
    assert repr(Document.read(cases / f"yaml-{case}/c.yaml").values) == repr(expected)


def test_duplicate_key_is_refused(cases):
    with pytest.raises(UsageError, match="line 3: duplicate key 'w'"):
        Document.read(cases / "yaml-duplicate-key/c.yaml")


@pytest.mark.parametrize(
    ("old", "new", "expected_text"),
    [
        ("train:", "trian:", ["line 8", "trian", "'train'"]),
        ("max_epochs", "max_epoch", ["line 8", "train.max_epoch", "'max_epochs'"]),
        ("kind: mlp", "kind: mpl", ["line 7", "model.kind", "did you mean 'mlp'"]),
        ("max_epochs: 150", "method: quasinewton", ["line 8", "'quasi-newton'"]),
        ("max_epochs: 150", "max_seconds: 3 GHz", ["line 8", "max_seconds", "expected s"]),
        ("hidden: [6]", "hidden: [6, many]", ["line 7", "model.hidden.1", "'many'"]),
        ("[2, 6]", "1:20", ["line 2", "range", "1:20"]),
        ("1 GHz,", "1 GHx,", ["line 3", "GHx"]),
        ("outputs: [S21]\n", "", ["outputs", "required"]),
        ("[S21]", "[S12, S_21]", ["line 4", "S_21", "did you mean"]),
        ("model: {kind: mlp", "device: fet\nmodel: {kind: dynamic", ["line 7", "not a device"]),
        ("  freq", "\tfreq", ["line 3", "tab"]),
        ("sample: ", "sample:\N{NO-BREAK SPACE}", ["line 5", "no-break space"]),
        ("[S21]", "[S21", ["line 5", "not valid YAML"]),
        ("[S21]", "!!python/object/apply:os.getcwd []", ["line 4", "tags"]),
        ("test:", "scale: {lenght: log}\ntest:", ["line 9", "did you mean 'length'"]),
        ("test:", "split: {validation: 0.9}\ntest:", ["line 9", "validation (0.9)", "test (0.15)"]),
    ],
)
def test_error_names_line_key_and_remedy(cli, line_config, old, new, expected_text):
    line_config.write_text(line_config.read_text().replace(old, new))
    message = cli("scale line.yaml", status=2).stderr
    assert all(word in message for word in ["line.yaml", *expected_text]), message


def test_set_overrides_any_key(line_config):
    document = Document.read(line_config)
    document.apply_overrides(["train.max_seconds=2 min", "split.test=10%", "model.hidden=[3, 4]"])
    config = document.validate(Config)
    assert (config.train.max_seconds, config.train.max_epochs) == (120, 150)
    assert (config.split.test, config.model.hidden) == (0.1, (3, 4))


def test_invalid_override_is_located_on_the_command_line(cli, line_config):
    assert "--set: train.sed" in cli("train line.yaml --set train.sed=1", status=2).stderr


@pytest.mark.parametrize(
    "text",
    [
        "a: " + "[" * 3000 + "]" * 3000,
        "a: &a [*a]",
        "a0: &a0 [1]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(9)),
        "#" * 1_000_001,
    ],
    ids=["deep", "cyclic", "bomb", "large"],
)
def test_oversized_config_is_refused(tmp_path, text):
    (tmp_path / "c.yaml").write_text(text)
    with pytest.raises(UsageError, match=r"levels|bytes"):
        Document.read(tmp_path / "c.yaml")


ARBITRARY_VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=6),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(st.sampled_from(["kind", "method", "range", "files", "w"]), inner)
    ),
    max_leaves=5,
)


@given(key=st.sampled_from(list(Config.model_fields)), value=ARBITRARY_VALUES)
def test_arbitrary_section_gives_a_config_or_a_usage_error(tmp_path_factory, key, value):
    path = tmp_path_factory.mktemp("value") / "c.yaml"
    path.write_text(yaml.safe_dump({"data": "d.csv", "inputs": "w", "outputs": "y", key: value}))
    try:
        outcome = Document.read(path).validate(Config).input_names
    except UsageError as error:
        outcome = "c.yaml" in str(error)
    assert outcome


@pytest.mark.parametrize(
    ("setting", "expected_text"),
    [
        ("outputs=[&a " + "x" * 10_000 + ", *a" * 200 + "]", "with its aliases"),
        (r'outputs="\ud800"', "backslash"),
        (r'predict.input="runs\0.csv"', "backslash"),
        ("train={method: genetic, population: 1000000000}", "population"),
    ],
    ids=["aliases", "lone surrogate", "zero byte", "one message"],
)
def test_invalid_override_gives_one_message(cli, line_config, setting, expected_text):
    [message] = cli(["sample", line_config, "--set", setting], 2).stderr.splitlines()
    assert expected_text in message
