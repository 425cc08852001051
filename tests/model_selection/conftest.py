import pytest

from rfann_cli.utils import concurrency


@pytest.fixture(autouse=True)
def single_core():
    with concurrency.parallel_config(threads=1):
        yield
