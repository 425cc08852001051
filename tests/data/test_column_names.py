import pytest
from hypothesis import given
from hypothesis import strategies as st

from rfann_cli.data.column_names import ColumnName, find_complex_quantities, is_network_column


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("S21_db", ("S21", "db")),
        ("S1_10_im", ("S1_10", "im")),
        ("gamma_opt_re", ("gamma_opt", "re")),
        ("deg", ("deg", "")),
        ("pout_dbm", ("pout_dbm", "")),
    ],
)
def test_parse_splits_quantity_and_form(name, expected):
    assert ColumnName.parse(name) == expected


@given(st.lists(st.sampled_from(["_", "re", "deg", "S21"])).map("".join))
def test_str_inverts_parse(name):
    assert str(ColumnName.parse(name)) == name


def test_complex_quantity_needs_both_parts():
    names = ["b_im", "a_re", "c_re", "b_re", "a_im", "d_mag", "d_deg"]
    assert find_complex_quantities(iter(names)) == ["a", "b"]


def test_network_columns_are_matrix_entries_and_noise_parameters():
    assert all(map(is_network_column, ["S21_re", "Sdc11_db", "Y1_10_deg", "rn", "gamma_opt_im"]))
    assert not any(map(is_network_column, ["S", "S21", "S1_re", "gain_db"]))
