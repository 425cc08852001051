import pytest
from pydantic import ValidationError

from rfann_cli.training.optimizers.adam import Adam
from rfann_cli.training.optimizers.auto import Auto
from rfann_cli.training.settings import TrainingSettings


@pytest.mark.parametrize(
    ("section", "expected"),
    [
        ({}, (Auto(),)),
        ({"method": "adam", "batch": 8}, (Adam(batch=8),)),
        ({"method": ["adam", "auto"]}, (Adam(), Auto())),
    ],
)
def test_method_expands_to_stages(section, expected):
    assert TrainingSettings.model_validate(section).stages == expected


@pytest.mark.parametrize(
    ("section", "pattern"),
    [
        ({"method": "adamm"}, "'adam'"),
        ({"method": "adam", "momentum": 0.5}, "unknown key"),
        ({"method": "backprop", "momentum": 1}, "less_than"),
        ({"method": "adam", "stages": ["auto"]}, "`method`.*`stages`"),
        ({"method": ["adam", "auto"], "learning_rate": 0.1}, "`stages`"),
        ({"learning_rate": 0.1}, "`method: backprop`.*`method: adam`"),
    ],
)
def test_invalid_section_is_rejected_with_the_relevant_names(section, pattern):
    with pytest.raises(ValidationError, match=pattern):
        TrainingSettings.model_validate(section)
