"""Helper processes change no result, whatever happens to them."""

import os
import subprocess
import sys
import time

import pandas as pd
import pytest
from kinds import data_for

import mixirt as mx
from mixirt import processes


@pytest.fixture
def shared_out(monkeypatch):
    """Work is shared as soon as a helper is ready. Gives the number of batches that helpers have taken."""
    jobs, close = [], processes._Job.close
    monkeypatch.setattr(processes, "_EARNED_AFTER", 0)
    monkeypatch.setattr(processes, "_WORTH_SHARING", 0)
    monkeypatch.setattr(processes.multiprocessing, "parent_process", lambda: None)
    monkeypatch.setattr(processes._Job, "close", lambda job: jobs.append(job) or close(job))
    yield lambda: sum(len(job.handed_over) for job in jobs)
    processes._pool(1).shutdown(kill_workers=True)
    processes._pool.cache_clear()


def until_shared(shared_out, work):
    for _ in range(3000):
        result = work()
        if shared_out():
            return result
    pytest.fail("no helper took any work")


def test_helpers_change_no_digit(shared_out):
    model, data = mx.Model("2pl", classes=2), data_for("classes")
    alone = mx.fit(model, data, starts=12, workers=1)
    helped = until_shared(shared_out, lambda: mx.fit(model, data, starts=12, workers=2))
    pd.testing.assert_frame_equal(helped.starts, alone.starts, check_exact=True)
    pd.testing.assert_frame_equal(helped.items, alone.items, check_exact=True)


@pytest.mark.parametrize("mishap", [lambda: os._exit(1), lambda: 1 / 0], ids=["dies", "raises"])
def test_what_a_helper_fails_at_is_done_all_the_same(shared_out, mishap):
    here = os.getpid()

    def square(number):
        time.sleep(0.002)
        if number and os.getpid() != here:
            mishap()
        return number**2

    def squares():
        return processes.with_helpers(square, range(20), 2, 1.0, lambda: None)

    assert until_shared(shared_out, squares) == squares() == [number**2 for number in range(20)]


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals")
@pytest.mark.parametrize(
    "call", ["with_helpers(work, range(2000), 2, 0.1, int)", "in_processes(work, range(9), 2)"]
)
def test_no_worker_outlives_a_killed_parent(call):
    script = f"""
import os, time
from mixirt import processes
processes._EARNED_AFTER, parent = 0, os.getpid()
def work(task):
    if os.getpid() != parent:
        os.kill(parent, 9)
    time.sleep(0.1)
    return bytes(10**6)  # more than a pipe holds
list(processes.{call})
"""
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) as parent:
        assert parent.wait(120) == -9
        parent.communicate(timeout=60)  # the pipe stays open for as long as any worker lives
