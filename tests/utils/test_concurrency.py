import itertools
import threading

import numpy as np
import pytest

from rfann_cli.utils import concurrency

CORE_COUNT = 3


@pytest.fixture(autouse=True)
def fixed_core_count(monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    monkeypatch.setattr(concurrency, "get_core_count", lambda: CORE_COUNT)


@pytest.mark.parametrize("count", [0, 1, 2, 100])
def test_parallel_map_calls_the_function_once_per_item(count):
    calls = []

    def double_item(item):
        calls.append(item)
        return 2 * item

    assert list(concurrency.parallel_map(double_item, range(count))) == [*range(0, 2 * count, 2)]
    assert sorted(calls) == list(range(count))


def test_parallel_map_preserves_order_when_items_finish_in_reverse():
    finished = [threading.Event() for _ in range(CORE_COUNT)]

    def wait_for_next_item(index):
        assert all(event.wait(timeout=60) for event in finished[index + 1 :])
        finished[index].set()
        return index

    assert list(concurrency.parallel_map(wait_for_next_item, range(CORE_COUNT))) == [0, 1, 2]


def test_parallel_map_reads_a_bounded_number_of_items_ahead():
    items = itertools.count()
    assert next(concurrency.parallel_map(str, items)) == "0"
    assert next(items) == CORE_COUNT * concurrency.PENDING_ITEMS_PER_CORE


def test_parallel_map_propagates_exceptions():
    with pytest.raises(ZeroDivisionError):
        list(concurrency.parallel_map(lambda item: 1 / item, range(-50, 50)))


def test_parallel_map_propagates_numpy_errstate():
    with np.errstate(divide="raise"):
        states = list(concurrency.parallel_map(lambda _: np.geterr()["divide"], range(20)))
    assert states == ["raise"] * 20
