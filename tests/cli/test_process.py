"""What only a real process shows: imports, terminals, signals, pipes and the compiler's cache."""

import os
import select
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

import mixirt as mx

pytestmark = pytest.mark.usefixtures("mixirt")  # for its folder

FIT = ["fit", "people.csv", "--items", "interest:appetite"]
PROGRAM = [sys.executable, "-m", "mixirt"]


def finished(command, **environment):
    return subprocess.run(command, capture_output=True, text=True, env=os.environ | environment, timeout=300)


def imported_by(*arguments):
    process = finished([sys.executable, "-X", "importtime", *PROGRAM[1:], *arguments])
    assert process.returncode == 0, process.stderr
    return {line.rpartition("|")[2].strip() for line in process.stderr.splitlines()}


def test_help_imports_nothing_heavy():
    heavy = {"numpy", "pandas", "numba"}
    assert not imported_by("--help") & {*heavy, "pydantic", "rich.console"}
    assert not imported_by("analyze", "--help") & heavy


def test_a_small_fit_imports_only_what_it_needs():
    unneeded = {"matplotlib", "jinja2", "scipy.stats", "scipy.optimize", "arviz_stats", "pyreadstat", "dask"}
    assert not imported_by(*FIT) & unneeded


def test_a_refusal_is_exit_status_2():
    process = finished([*PROGRAM, "fit", "--itmes", "q*"])
    assert (process.returncode, process.stdout, process.stderr.count("\n")) == (2, "", 1)


def test_a_pipe_gets_no_progress_and_survives_an_ascii_locale(people):
    people.rename(columns={"mood": "humeur_été"}).to_csv("people.csv", index=False)
    process = finished([*PROGRAM, *FIT], PYTHONIOENCODING="ascii")
    assert process.returncode == 0 and r"humeur_\xe9t\xe9" in process.stdout
    assert process.stderr == "" or process.stderr.startswith("Compiling")


def test_a_closed_pipe_ends_it_quietly():
    with subprocess.Popen([*PROGRAM, "example"], stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert b"Error" not in process.stderr.read()
        assert process.wait(300) == 141


def read_until(terminal, wanted):
    seen, give_up = b"", time.monotonic() + 120
    while wanted not in seen:
        assert select.select([terminal], [], [], 120)[0] and time.monotonic() < give_up, seen
        seen += os.read(terminal, 4096)
    return seen


def test_a_terminal_shows_progress_and_ctrl_c_stops_the_work():
    terminal, line = pytest.importorskip("pty").openpty()
    endless = [*PROGRAM, *FIT, "--classes", "2", "--starts", "10000", "--workers", "2", "--out", "results"]
    process = subprocess.Popen(
        endless,
        stdout=line,
        stderr=line,
        env=os.environ | {"TERM": "xterm", "COLUMNS": "120"},
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background job ignores it
    )
    try:
        read_until(terminal, b"2 classes")
        process.send_signal(signal.SIGINT)
        last_words = read_until(terminal, b"Interrupted.")
        assert process.wait(60) == 130
    finally:
        process.kill()
        os.close(terminal)
        os.close(line)
    assert b"Traceback" not in last_words and b"\x1b[?25h" in last_words  # the cursor is back
    assert not Path("results").exists()


def start_of(command, **environment):
    """The first line on standard error."""
    with subprocess.Popen(
        command, stderr=subprocess.PIPE, text=True, env=os.environ | environment
    ) as process:
        line = process.stderr.readline()
        process.kill()
    return line


def test_the_first_run_says_that_it_compiles(tmp_path):
    assert "kept for later runs" in start_of([*PROGRAM, *FIT], NUMBA_CACHE_DIR=str(tmp_path / "cache"))


@pytest.fixture
def read_only(tmp_path):
    """The environment of an install and a home that cannot be written, even by root: files block the way."""
    package = tmp_path / "site" / "mixirt"
    shutil.copytree(Path(mx.__file__).parent, package, ignore=shutil.ignore_patterns("__pycache__"))
    for module in package.rglob("__init__.py"):
        module.with_name("__pycache__").touch()
    nowhere = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], str(tmp_path / "people.csv"))
    return nowhere | {"PYTHONPATH": str(package.parent)}


def test_a_read_only_install_says_how_to_keep_what_it_compiles(read_only):
    assert "set NUMBA_CACHE_DIR" in start_of([*PROGRAM, *FIT], **read_only)


@pytest.mark.slow
def test_a_read_only_install_does_the_whole_job(read_only):
    process = finished([*PROGRAM, *FIT, "--out", "results"], **read_only)
    assert process.returncode == 0, process.stderr
    assert Path("results/report.html").stat().st_size > 10_000
