"""How often `analyze` is right, on data whose truth is known.

    python validation/verdict.py OUT.jsonl [--replications 20] [--workers 2]

Each result is appended as it comes, and the same command goes on where it stopped. The answers are generated
here in plain NumPy, not by mixirt's own simulator. It prints the tables of docs/verdict.md.
"""

import argparse
import time
import warnings
import zlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import delayed
from resuming import resumed

import mixirt as mx
from mixirt.study.traits import draw_trait

TRAITS = {
    "normal": lambda n, rng: rng.standard_normal(n),
    "platykurtic": lambda n, rng: draw_trait("fleishman:0,-0.75", n, rng),
    "skewed": lambda n, rng: draw_trait("fleishman:0.75,0", n, rng),
    "uniform": lambda n, rng: rng.uniform(-2, 2, n),
    "bimodal": lambda n, rng: rng.normal(rng.choice([-1.5, 1.5], n)),
    "skew +1.4": lambda n, rng: (rng.gamma(2, size=n) - 2) / np.sqrt(2),
    "skew -1.4": lambda n, rng: (2 - rng.gamma(2, size=n)) / np.sqrt(2),
    "Wall's bimodal": lambda n, rng: rng.normal(rng.choice([-2, 2], n)) / np.sqrt(5),
}


@dataclass(frozen=True)
class Cell:
    part: str
    family: str
    items: int
    n: int
    trait: str
    zero: float = 0.0
    classes: int = 1
    shift: float = 0.0
    factors: int = 1
    difficulties: tuple[float, float] = (-1.5, 1.5)

    def answers(self, rng):
        slopes = np.ones(self.items) if self.family == "rasch" else np.resize([0.8, 1.1, 1.5], self.items)
        difficulty = np.tile(np.linspace(*self.difficulties, self.items), (self.classes, 1))
        shifted = round(0.4 * self.items)
        chosen = rng.permutation(self.items)
        for later in range(1, self.classes):
            items = chosen[(later - 1) * shifted : later * shifted]
            difficulty[later, items] += self.shift * np.resize([1, -1], shifted)
        draw = TRAITS[self.trait]
        theta = draw(self.n, rng)[:, None]
        if self.factors == 2:  # a common part and one each, so both are skewed alike and correlate 0.5
            own = np.column_stack([draw(self.n, rng), draw(self.n, rng)])
            theta = ((theta + own) / np.sqrt(2))[:, np.arange(self.items) % 2]
        logit = slopes * (theta - difficulty[rng.integers(self.classes, size=self.n)])
        steps = slopes[:, None] * ([-1, 0, 1] if self.family == "graded" else [0])
        guessing = 0.2 * (self.family == "3pl")
        above = guessing + (1 - guessing) / (1 + np.exp(steps - logit[..., None]))
        answers = (rng.random(logit.shape)[..., None] < above).sum(axis=2)
        return answers * (rng.random((self.n, 1)) >= self.zero)


CELLS = [
    *(
        Cell("one class", *cell)
        for cell in [
            ("rasch", 10, 600, "bimodal"),
            ("rasch", 10, 2000, "uniform"),
            ("rasch", 10, 20000, "bimodal"),
            ("rasch", 28, 2000, "skew +1.4"),
            ("rasch", 28, 600, "platykurtic", 0.25),
            ("2pl", 10, 600, "normal"),
            ("2pl", 10, 2000, "skewed"),
            ("2pl", 10, 2000, "skew -1.4"),
            ("2pl", 10, 20000, "skew +1.4"),
            ("2pl", 10, 20000, "uniform", 0.25),
            ("2pl", 28, 2000, "bimodal", 0.25),
            ("2pl", 28, 20000, "skew -1.4"),
            ("3pl", 10, 2000, "normal"),
            ("3pl", 10, 20000, "bimodal"),
            ("3pl", 28, 600, "skew +1.4"),
            ("3pl", 28, 2000, "skew -1.4", 0.25),
            ("3pl", 28, 20000, "skewed"),
            ("graded", 10, 600, "skew -1.4"),
            ("graded", 10, 2000, "normal", 0.25),
            ("graded", 10, 20000, "platykurtic"),
            ("graded", 28, 2000, "skew +1.4"),
        ]
    ),
    *(
        Cell("true classes", "2pl", 28, 2000, trait, classes=2, shift=1.5)
        for trait in ("normal", "skew +1.4")
    ),
    Cell("true classes", "2pl", 28, 5000, "normal", classes=3, shift=1.5),
    *(Cell("weak classes", "2pl", items, 2000, "normal", classes=2, shift=1.0) for items in (10, 28)),
    *(
        Cell("two factors", "2pl", items, 2000, trait, factors=2)
        for items in (10, 28)
        for trait in ("normal", "skew +1.4")
    ),
    *(
        Cell("Wall et al.", "rasch", 10, 5000, "normal", zero, difficulties=(0.5, 3.5))
        for zero in (0.75, 0.25)
    ),
    Cell("Wall et al.", "rasch", 10, 5000, "Wall's bimodal", 0.5),
    *(
        Cell("no zero class", "rasch", 10, 5000, trait, difficulties=(0.5, 3.5))
        for trait in ("normal", "skew +1.4", "skew -1.4")
    ),
]


def run(cell, replication, seed):
    rng = np.random.default_rng([seed, zlib.crc32(repr(cell).encode()), replication])
    data = mx.Responses(pd.DataFrame(cell.answers(rng)).add_prefix("q"), "q*")
    began = time.process_time()
    with warnings.catch_warnings(action="ignore", category=mx.MixirtWarning):
        analysis = mx.analyze(data, workers=1)
    verdict = analysis.verdict
    return {
        "cell": repr(cell),
        "replication": replication,
        "finding": verdict.finding,
        "classes": verdict.classes,
        "zero_inflated": verdict.zero_inflated,
        "usual_classes": analysis.usual_classes,
        "cpu": time.process_time() - began,
        "text": verdict.text,
    }


def summarise(results):
    rows = []
    for cell in CELLS:
        own = results[results["cell"] == repr(cell)]
        rows.append(
            {
                "Truth": cell.part,
                "Items": f"{cell.items} {cell.family}",
                "n": f"{cell.n:,}",
                "Trait": cell.trait,
                "Zero share": cell.zero,
                "Sets": len(own),
                **{
                    finding.capitalize(): (own["finding"] == finding).sum()
                    for finding in ("one population", "latent classes", "second dimension", "undecided")
                },
                "Right count": (own["classes"] == cell.classes).sum(),
                "Zero class": own["zero_inflated"].sum(),
                "Normal-only classes": (own["usual_classes"] > 1).sum(),
                "CPU s": round(own["cpu"].mean(), 1),
            }
        )
    table = pd.DataFrame(rows)
    for part, own in table.groupby("Truth", sort=False):
        pooled = own.iloc[:, 5:-1].sum().to_dict()
        own = pd.concat([own, pd.DataFrame([{"Items": "all"} | pooled], dtype=object)]).drop(columns="Truth")
        print(f"\n{part}\n\n| {' | '.join(own.columns)} |\n|{'---|' * own.shape[1]}")
        for row in own.astype(object).fillna("").itertuples(index=False):
            print(f"| {' | '.join(map(str, row))} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("--replications", type=int, default=20)
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--seed", type=int, default=2016)
    parser.add_argument("--only", default="", help="run the cells whose description holds this text")
    options = parser.parse_args()

    def tasks_left(stored):
        done = {(result["cell"], result["replication"]) for result in stored}
        return [
            delayed(run)(cell, replication, options.seed)
            for replication in range(options.replications)
            for cell in CELLS
            if (repr(cell), replication) not in done and options.only in repr(cell)
        ]

    summarise(pd.DataFrame(resumed(options.out, options.workers, tasks_left)))


if __name__ == "__main__":
    main()
