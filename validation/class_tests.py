"""False alarms and power of the Lo-Mendell-Rubin and bootstrap tests of K classes against K - 1.

    python validation/class_tests.py OUT.jsonl [--replications 100] [--workers 1]

Each result is appended as it comes, and the same command goes on where it stopped. The answers are generated
here in plain NumPy. It prints the table of docs/verdict.md.
"""

import time
import warnings

import numpy as np
import pandas as pd
from joblib import delayed
from resuming import parser_of, resumed

import mixirt as mx

ITEMS, DRAWS = 8, 19  # with 19 draws, p ≤ 0.05 means that none exceeds the observed ratio
CELLS = {  # the family fitted, how far a second class shifts the items, and the larger model's classes
    "One class": ("rasch", 0.0, 2),
    "Two classes, shifts of ±1": ("rasch", 1.0, 2),
    "Two classes, shifts of ±2, against three": ("rasch", 2.0, 3),
    "One class, fitted as 2PL": ("2pl", 0.0, 2),
}


def run(cell, replication, seed):
    (family, shift, classes), n, began = CELLS[cell], 500, time.process_time()
    rng = np.random.default_rng([seed, list(CELLS).index(cell), replication])
    shifts = shift * rng.integers(2, size=(n, 1)) * np.resize([1, -1], ITEMS)
    logit = rng.standard_normal((n, 1)) - np.linspace(-1, 1, ITEMS) - shifts
    data = mx.Responses(pd.DataFrame((rng.logistic(size=logit.shape) < logit).astype(int)).add_prefix("q"))
    with warnings.catch_warnings(action="ignore", category=mx.MixirtWarning):
        models = (mx.Model(family, classes=count) for count in (classes - 1, classes))
        fits = [mx.fit(model, data, workers=1) for model in models]
        lmr = mx.lrt(*fits, method="lmr", workers=1)
        bootstrap = mx.lrt(*fits, bootstrap=DRAWS, seed=int(rng.integers(2**31)), workers=1)
    return {
        "cell": cell,
        "replication": replication,
        "VLMR": lmr.p_value,
        "Adjusted LMR": lmr.adjusted_p_value,
        "Bootstrap": bootstrap.p_value,
        "cpu": time.process_time() - began,
    }


def main():
    options = parser_of(__doc__, replications=100, workers=1, seed=2001).parse_args()

    def tasks_left(stored):
        done = {(result["cell"], result["replication"]) for result in stored}
        return [
            delayed(run)(cell, replication, options.seed)
            for replication in range(options.replications)
            for cell in CELLS
            if (cell, replication) not in done
        ]

    results = pd.DataFrame(resumed(options.out, options.workers, tasks_left))
    results, tests = (
        results[results["replication"] < options.replications],
        ["VLMR", "Adjusted LMR", "Bootstrap"],
    )
    print(f"| Truth | Data sets | {' | '.join(tests)} |\n|{'---|' * 5}")
    for cell, own in results.groupby("cell", sort=False):
        print(f"| {cell} | {len(own)} | {' | '.join(str((own[test] <= 0.05).sum()) for test in tests)} |")
    print(f"\n{results['cpu'].sum() / 60:.1f} CPU minutes")


if __name__ == "__main__":
    main()
