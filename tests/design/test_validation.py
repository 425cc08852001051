import pytest

from rfann_cli.design.validation import require_spec_unit
from rfann_cli.models.scaling import Column


@pytest.mark.parametrize(
    ("name", "column_unit", "high", "valid_unit", "invalid_unit"),
    [
        ("gain_db", "", 20, "dB", "dBm"),
        ("gain", "dBi", 20, "dB", "dBm"),
        ("efficiency", "", 1, "%", "V"),
        ("efficiency", "", 80, "", "%"),
        ("width", "m", 1, "m", "%"),
    ],
)
def test_spec_unit_must_match_column(name, column_unit, high, valid_unit, invalid_unit):
    column = Column(name=name, unit=column_unit, low=0, high=high)
    require_spec_unit(column, valid_unit)
    with pytest.raises(ValueError, match=f"{invalid_unit}.*{name}"):
        require_spec_unit(column, invalid_unit)
