import sys
from types import SimpleNamespace
from unittest.mock import Mock

import pytest

from rfann_cli.utils.notebook import show_progress_in_notebook
from rfann_cli.utils.progress import report_progress


@pytest.fixture
def display(monkeypatch):
    """IPython's `display`, in a simulated notebook."""
    ipython = SimpleNamespace(get_ipython=lambda: SimpleNamespace(kernel=None), display=Mock())
    for name in ("IPython", "IPython.display"):
        monkeypatch.setitem(sys.modules, name, ipython)
    return ipython.display


def test_one_line_shows_escaped_progress_at_a_limited_rate_and_is_cleared(display, clock):
    with show_progress_in_notebook(), show_progress_in_notebook():
        for step in range(4):
            report_progress("Reading", step, 4, "<b>.s2p")
            clock.now += 0.15
    report_progress("Reading", 0, 4)
    assert display.call_count == 1
    [second, last] = [call.args[0] for call in display.return_value.update.call_args_list]
    assert second["text/html"] == 'Reading <progress value="0.500"></progress> &lt;b&gt;.s2p'
    assert last == {"text/plain": ""}
