import numpy as np

from rfann_cli.estimators.line.ambiguity import unwrap_line_phases


def unwrap(phases, group_phases, designs):
    wrapped = np.angle(np.exp(1j * phases))
    return unwrap_line_phases(wrapped[None], 2 * np.pi, group_phases[None], designs)


def test_a_dispersive_phase_that_turns_many_times_between_designs_is_recovered(rng):
    designs = rng.uniform(-1, 1, (25, 2))
    group_phases = 500 + 400 * designs[:, 0]
    phases = group_phases * (0.6 + 0.02 * designs[:, 1]) + rng.normal(0, 0.01, 25)
    result = unwrap(phases, group_phases, designs)
    assert np.ptp(result.phases - phases) < 1e-6
    assert result.evidence > 10
    assert not result.is_aliased


def test_regular_steps_of_over_a_turn_are_aliased():
    designs = np.linspace(-1, 1, 12)[:, None]
    group_phases = 500 + 400 * designs[:, 0]
    assert unwrap(0.6 * group_phases, group_phases, designs).is_aliased


def test_random_phases_have_no_evidence(rng):
    designs = rng.uniform(-1, 1, (25, 2))
    assert unwrap(rng.uniform(0, 7, 25), 500 + 400 * designs[:, 0], designs).evidence < 0
