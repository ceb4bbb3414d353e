"""Run Sen, Cohen and Kim's model in JAGS on two small data sets, and store what the tests compare with.

    python validation/bayes_jags.py [rasch] [2pl]

JAGS samples every person's trait and class, and shares no code with mixirt.
"""

import resource
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from arviz_stats.base import array_stats
from scipy.special import expit

STORED = Path(__file__).resolve().parents[1] / "tests" / "bayes" / "stored"

# With a stochastic index such as b[g[j], i], JAGS takes very long to compile.
MODEL = """model {
  for (c in 1:2) {
    mu[c] ~ dnorm(0, 1)
    for (i in 1:I) {
      b[c, i] ~ dnorm(0, 1)
      %(prior)s
    }
  }
  share ~ dbeta(0.5, 0.5)
  for (j in 1:N) {
    g[j] ~ dbern(share)
    theta[j] ~ dnorm(ifelse(g[j] == 1, mu[2], mu[1]), 1)
    for (i in 1:I) {
      y[j, i] ~ dbern(ilogit(%(slope)s (theta[j] - ifelse(g[j] == 1, b[2, i], b[1, i]))))
    }
  }
}"""
PARTS = {
    "rasch": {"prior": "", "slope": ""},
    "2pl": {"prior": "a[c, i] ~ dnorm(0, 1) T(0,)", "slope": "ifelse(g[j] == 1, a[2, i], a[1, i]) *"},
}


def r_dump(**values):
    def literal(value):
        array = np.asarray(value)
        numbers = f"c({','.join(map(str, array.ravel(order='F').tolist()))})"
        return f"structure({numbers}, .Dim=c{array.shape})" if array.ndim == 2 else numbers

    return "".join(f'"{name}" <- {literal(value)}\n' for name, value in values.items())


def run_jags(family, answers, warmup, draws, seed, **start):
    """One chain: a column per monitored node, and its CPU seconds."""
    nodes = ["deviance", "share", "mu", "b", *["a"] * (family == "2pl")]
    script = [
        "load dic",
        "model in model.bug",
        "data in data.R",
        "compile, nchains(1)",
        "parameters in start.R",
        "initialize",
        f"update {warmup}",
        *(f"monitor {node}" for node in nodes),
        f"update {draws}",
        "coda *",
    ]
    files = {
        "model.bug": MODEL % PARTS[family],
        "data.R": r_dump(y=answers, N=len(answers), I=answers.shape[1]),
        "start.R": f'".RNG.name" <- "base::Mersenne-Twister"\n".RNG.seed" <- {seed}\n' + r_dump(**start),
        "run.cmd": "\n".join(script) + "\n",
    }
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for file, text in files.items():
            (folder / file).write_text(text)
        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        subprocess.run(["jags", "run.cmd"], cwd=folder, check=True, stdout=subprocess.DEVNULL)
        seconds = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
        names = np.loadtxt(folder / "CODAindex.txt", str, usecols=0)
        values = np.loadtxt(folder / "CODAchain1.txt", usecols=1)
    return pd.DataFrame(values.reshape(len(names), -1).T, columns=names), seconds


def simulated(family):
    """Two classes, of shares 0.65 and 0.35, so far apart that their labels never switch."""
    rng = np.random.default_rng(2016)
    difficulty = np.array([[-1.8, -1.4, -1.0, 1.0, 1.4, 1.8], [1.6, 1.2, 1.8, -1.2, -1.8, -1.5]])
    slope = rng.uniform(1, 1.8, (2, 6)) if family == "2pl" else np.ones((2, 6))
    member = (np.arange(200) >= 130).astype(int)
    theta = rng.normal(np.array([0.2, -0.3])[member])
    chance = expit(slope[member] * (theta[:, None] - difficulty[member]))
    return (rng.random(chance.shape) < chance).astype(int), difficulty


def our_name(node):
    kind, _, index = node.rstrip("]").partition("[")
    if kind in ("a", "b"):
        number, item = index.split(",")
        return f"class {number}: q{item}: {'discrimination' if kind == 'a' else 'difficulty'}"
    return {"deviance": "conditional deviance", "share": "class 2: share", "mu": f"class {index}: mean"}[kind]


if __name__ == "__main__":
    for family in sys.argv[1:] or PARTS:
        answers, difficulty = simulated(family)
        draws, seconds = run_jags(family, answers, 1000, 30_000, 1, b=difficulty)
        series = draws.to_numpy().T[:, None]
        summary = {
            "name": draws.columns.map(our_name),
            "mean": series.mean(axis=(1, 2)),
            "mean_mcse": array_stats.mcse(series),
            "sd": series.std(axis=(1, 2)),
            "sd_mcse": array_stats.mcse(series, method="sd"),
        }
        pd.DataFrame(summary).to_csv(STORED / f"jags_{family}.csv", index=False, float_format="%.4f")
        patterns = pd.DataFrame(answers, columns=[f"q{k}" for k in range(1, 7)]).value_counts().sort_index()
        patterns.to_csv(STORED / f"answers_{family}.csv")
        print(f"{family}: {seconds:.0f} CPU seconds, smallest ESS {array_stats.ess(series).min():.0f}")
