import json
import shlex
from dataclasses import dataclass

import pytest

import mixirt as mx
from mixirt.cli.app import run


@dataclass
class Outcome:
    status: int
    out: str
    err: str

    @property
    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out)

    @property
    def words(self):
        """Standard output, without its wrapping."""
        assert self.status == 0, self.err
        return " ".join(self.out.split())

    @property
    def refusal(self):
        """A refusal is one message on standard error, and nothing else."""
        lines = [line for line in self.err.splitlines() if not line.startswith("Compiling")]
        assert (self.status, self.out, len(lines)) == (2, "", 1), self
        return lines[0]


@pytest.fixture(scope="session")
def example_people():
    frame = mx.example().frame.iloc[::5].reset_index(drop=True)
    return frame.drop(columns=["guilt", "focus", "restless", "despair", "source"])


@pytest.fixture
def people(example_people):
    """400 people: an id, the items interest:appetite, covariates and a design."""
    return example_people.copy()


@pytest.fixture
def mixirt(tmp_path, monkeypatch, capsys, people):
    """Runs a command line in this process, in a folder that holds only people.csv."""
    monkeypatch.chdir(tmp_path)
    people.to_csv("people.csv", index=False)

    def outcome(line):
        status = run(shlex.split(line))
        return Outcome(status, *capsys.readouterr())

    return outcome


@pytest.fixture
def plain_report(monkeypatch):
    """Drawing a report takes seconds, and few tests look at it."""
    for result in (mx.Fit, mx.Analysis):
        monkeypatch.setattr(result, "report", lambda self, path, command, also=(): path.write_text(command))
