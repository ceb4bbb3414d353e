"""A function's fingerprint changes when what it computes does, and only then."""

import os
import subprocess
import sys

import pytest

from mixirt.study.fingerprint import fingerprint

SCRIPTS = {
    "closure": "def make(cut):\n return lambda data: data.n > cut\nf = make(VALUE)",
    "global": "cut = VALUE\ndef f(data): return [cut for _ in data]",
    "default": "def f(data, *, cut=[VALUE]): return cut",
    "called": "def g(n): return g(n - 1) if n else VALUE\ndef f(data): return g(3)",
    "cached": "import functools\n@functools.cache\ndef g(): return VALUE\ndef f(data): return g()",
    "array": "import functools, numpy\nw = numpy.zeros(5000); w[2500] = VALUE\nf = functools.partial(max, w)",
    "frame": "import pandas\nw = pandas.DataFrame({'a': [VALUE]})\ndef f(data): return w",
    "set": "names = {'a', 'b', 'c', 'VALUE'}\ndef f(data): return names, data in {'x', 'y', 'z'}",
    "object": "class F:\n def __init__(self): self.cut = VALUE\n def __call__(self, data): pass\nf = F()",
    "method": "class F:\n @staticmethod\n def g(): return VALUE\n def f(self, data): pass\nf = F().f",
    "module": "import types\nm = types.ModuleType('mine'); m.cut = VALUE\ndef f(data): return m.cut",
    "model": "import mixirt\nm = mixirt.Model('2pl', classes=VALUE)\ndef f(data): return mixirt.fit(m, data)",
    "with a lock": "import threading\nlock, cut = threading.Lock(), VALUE\ndef f(data): return lock, cut",
}


def of(script, value):
    namespace = {"__name__": "__main__"}
    exec(script.replace("VALUE", str(value)), namespace)
    return fingerprint(namespace["f"])


@pytest.mark.parametrize("script", SCRIPTS.values(), ids=SCRIPTS)
def test_a_changed_value_is_seen_and_a_comment_is_not(script):
    assert of(script, 1) == of(f"# a comment\n{script}  # and another", 1) != of(script, 2)


def test_it_is_the_same_in_another_session():
    code = "from test_fingerprint import *; print([of(script, 1) for script in SCRIPTS.values()])"
    environment = os.environ | {"PYTHONHASHSEED": "7", "PYTHONPATH": os.pathsep.join(sys.path)}
    printed = subprocess.check_output([sys.executable, "-c", code], env=environment, text=True)
    assert printed.strip() == str([of(script, 1) for script in SCRIPTS.values()])
