import math
from concurrent.futures import ThreadPoolExecutor

import pytest

from rfann_cli.training.budget import (
    UNLIMITED,
    Budget,
    DeadlineExceeded,
    check_deadline,
    get_active_budget,
)

pytestmark = pytest.mark.usefixtures("clock")


def test_budget_expires_at_its_deadline(clock):
    budget = Budget(deadline=clock.now + 10)
    clock.now += 9
    assert (budget.seconds_left, budget.is_expired) == (1, False)
    clock.now += 1
    assert budget.is_expired


@pytest.mark.parametrize(("seconds", "expected"), [(4, 4), (60, 10), (math.inf, 10)])
def test_limit_seconds_never_extends_the_deadline(clock, seconds, expected):
    assert Budget(clock.now + 10, 500).limit_seconds(seconds) == Budget(clock.now + expected, 500)


def test_split_takes_a_fraction_of_the_remaining_time_and_the_gradient_count(clock):
    budget = Budget(clock.now + 100, 1000)
    clock.now += 20
    assert budget.split(0.25) == Budget(clock.now + 20, 250)


def test_split_preserves_unlimited_and_expired_budgets(clock):
    assert UNLIMITED.split(0.1) == UNLIMITED
    assert Budget(clock.now - 5).split(0.5).is_expired


def test_check_deadline_raises_only_while_an_expired_budget_is_active(clock):
    with Budget(clock.now + 1).activate():
        check_deadline()
        clock.now += 1
        with pytest.raises(DeadlineExceeded):
            check_deadline()
    check_deadline()


def test_activate_restores_the_outer_budget_after_an_exception(clock):
    outer = Budget(gradient_count=5)
    with outer.activate():
        with pytest.raises(DeadlineExceeded), Budget(clock.now).activate():
            check_deadline()
        assert get_active_budget() is outer
    assert get_active_budget() is UNLIMITED


def test_active_budget_is_not_changed_by_another_thread():
    def leave_budget_active():
        context = Budget(deadline=0).activate()
        context.__enter__()
        return context

    with ThreadPoolExecutor(1) as executor:
        context = executor.submit(leave_budget_active).result()
        assert get_active_budget() is UNLIMITED
        executor.submit(context.__exit__, None, None, None).result()
