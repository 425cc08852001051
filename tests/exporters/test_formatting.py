"""The header comment, and identifiers."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rfann_cli.exporters.formatting import GENERATED_PREFIX, make_identifiers


@given(st.lists(st.text(max_size=3) | st.sampled_from(["w", "W", "w_", "if", "nn_1"])))
def test_identifiers_are_valid_and_unique(names):
    identifiers = make_identifiers(names, {"if"})
    assert len({name.lower() for name in identifiers} - {"if"}) == len(names)
    assert all(name.isidentifier() and name.isascii() for name in identifiers)
    assert all(name.endswith("_") for name in identifiers if name.startswith(GENERATED_PREFIX))


def test_header_states_reference_impedance(make_state_space, export):
    assert "75 ohm" in export(make_state_space(reference=75), "c", "a.c").read_text()


@pytest.mark.parametrize("file_format", ["spice", "verilog-a"])
def test_untested_model_is_flagged_in_header_and_log(make_model, export, caplog, file_format):
    assert "Verdict: untested" in export(make_model(lambda x: x), file_format, "net").read_text()
    assert "untested" in caplog.text
