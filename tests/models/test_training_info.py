import pytest
from pydantic import ValidationError

from rfann_cli.models.training_info import StopReason, TrainingInfo

RELEASED_STOP_SENTENCES = {
    "it converged": "converged",
    "it reached the target error": "target_error",
    "the validation error no longer fell": "early_stopping",
    "it reached the limit on epochs": "max_epochs",
    "it had spent its effort": "compute_budget",
    "it reached the time limit": "max_seconds",
    "it diverged": "diverged",
}


@pytest.mark.parametrize(("sentence", "code"), RELEASED_STOP_SENTENCES.items())
def test_stop_sentence_of_release_0_3_0_is_read_as_a_code(sentence, code):
    info = TrainingInfo.model_validate({"stop": sentence})
    assert info.stop_reason is StopReason(code)
    assert info.model_dump()["stop"] == code


@pytest.mark.parametrize("reason", StopReason)
def test_stop_reason_round_trips_and_has_a_message(reason):
    assert TrainingInfo.model_validate({"stop": reason.value}).stop_reason is reason
    assert reason.message


def test_unknown_stop_reason_is_rejected():
    with pytest.raises(ValidationError, match="stop"):
        TrainingInfo.model_validate({"stop": "unknown"})


def test_fields_are_read_and_written_under_their_hdf5_names():
    record = {
        "structure": "{}",
        "design_by": ["w"],
        "learnt_validation": True,
        "weights": 7,
        "choice": "model: {kind: auto}",
        "members": {"hidden": [3], "head": "linear", "penalty": 1e-6, "networks": {}},
    }
    info = TrainingInfo.model_validate(record)
    assert (info.group_columns, info.parameter_count) == (["w"], 7)
    assert info.ensemble.regularization == 1e-6
    assert info.model_dump(exclude_unset=True) == record
