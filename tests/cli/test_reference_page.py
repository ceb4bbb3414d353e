"""docs/command-line.md names every command and option, and no other."""

import re
from pathlib import Path

import pytest

from mixirt.cli.app import COMMANDS, command

PAGE = (Path(__file__).resolve().parents[2] / "docs/command-line.md").read_text("utf-8")
TABLES = "\n".join(line for line in PAGE.splitlines() if line.startswith("|"))


def every_command():
    for name in COMMANDS:
        parts = getattr(command(name), "commands", {"": command(name)})
        yield from ((f"{name} {part}".strip(), found) for part, found in parts.items())


def test_the_tables_hold_exactly_the_options():
    parameters = [parameter for _, found in every_command() for parameter in found.params]
    options = {flag for one in parameters for flag in (*one.opts, *one.secondary_opts) if flag[0] == "-"}
    assert set(re.findall(r"`(--?[a-z][\w-]*)`", TABLES)) == options


@pytest.mark.parametrize("name", dict(every_command()))
def test_each_command_is_listed_and_gives_help(mixirt, name):
    assert f"| `mixirt {name}" in TABLES
    assert f"Usage: mixirt {name}" in mixirt(f"{name} --help").words
    assert mixirt(f"help {name}").words == mixirt(f"{name} -h").words
