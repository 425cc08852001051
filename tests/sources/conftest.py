import threading

import pytest
from polling import POLL_SECONDS
from pydantic import TypeAdapter

from rfann_cli.sampling import AnySamplingMethod, Input, draw_samples
from rfann_cli.sources import AnySource
from rfann_cli.sources.campaign import processes


class Project:
    """A config's directory, in which sources are created and run."""

    def __init__(self, directory):
        self.directory = directory

    @property
    def run_directory(self):
        return self.directory / "run"

    def rename(self, name):
        self.directory = self.directory.rename(self.directory.with_name(name))

    def write_file(self, name, text):
        (self.directory / name).write_text(text)

    def create_source(self, **section):
        return TypeAdapter(AnySource).validate_python(
            section, context={"config_directory": self.directory}
        )

    def draw_samples(self, inputs, **sampling):
        inputs = {name: Input.model_validate(entry) for name, entry in inputs.items()}
        method = TypeAdapter(AnySamplingMethod).validate_python(sampling or {"method": "grid"})
        return draw_samples(inputs, method, seed=0)

    def simulate(self, inputs, **section):
        """Simulate a grid of `inputs`. An integer n stands for the designs x = 1, ..., n."""
        if isinstance(inputs, int):
            inputs = {"x": {"values": list(range(1, inputs + 1))}}
        return self.create_source(**section).simulate(self.draw_samples(inputs), self.run_directory)

    def count_attempts(self):
        return len(list(self.run_directory.glob("simulations/*/work/*")))

    def list_cached_results(self):
        return list(self.run_directory.glob("simulations/*/results/*"))


@pytest.fixture
def project(tmp_path):
    directory = tmp_path / "my project"
    directory.mkdir()
    return Project(directory)


@pytest.fixture
def timeout_trigger(project, monkeypatch):
    """The path of a file whose creation, instead of the clock, expires one running timeout."""
    path = project.directory / "expire"

    class TriggeredTimer(threading.Timer):
        def run(self):
            while not self.finished.wait(POLL_SECONDS):
                if path.exists():
                    path.unlink()
                    self.function()
                    return

    monkeypatch.setattr(processes, "Timer", TriggeredTimer)
    return path
