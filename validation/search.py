"""How often a default fit of two or three classes stops below the best of ten seeds, on real files.

    python validation/search.py DATA_FOLDER OUT.jsonl [--workers 1]

Each result is appended as it comes, and the same command goes on where it stopped. It prints the figures of
docs/estimation.md.
"""

import time
import warnings

import pandas as pd
from joblib import delayed
from real_files import ITEMS, real_file, usual_family
from resuming import parser_of, resumed

import mixirt as mx

SHORT = 0.5  # in log-likelihood


def run(folder, name, classes, seed):
    began = time.process_time()
    with warnings.catch_warnings(action="ignore", category=mx.MixirtWarning):
        data = real_file(folder, name)
        try:
            fit = mx.fit(mx.Model(usual_family(data), classes=classes), data, seed=seed, workers=1)
        except mx.ModelError:  # too few items
            fit = None
    cpu = time.process_time() - began
    found = {"loglik": fit.loglik, "problems": len(fit.record.evident_problems)} if fit else {"loglik": None}
    return {"file": name, "classes": classes, "seed": seed, "cpu": cpu, **found}


def main():
    parser = parser_of(__doc__, "folder", first_seed=801, workers=1)
    parser.add_argument("--files", nargs="*", default=list(ITEMS))
    options = parser.parse_args()

    def tasks_left(stored):
        done = {(result["file"], result["classes"], result["seed"]) for result in stored}
        return [
            delayed(run)(options.folder, name, classes, seed)
            for name in options.files
            for classes in (2, 3)
            for seed in range(options.first_seed, options.first_seed + 10)
            if (name, classes, seed) not in done
        ]

    results = pd.DataFrame(resumed(options.out, options.workers, tasks_left)).dropna()
    results["below"] = results.groupby(["file", "classes"])["loglik"].transform("max") - results["loglik"]
    short = results[results["below"] > SHORT]
    print(short.groupby(["file", "classes"])["below"].agg(["size", "max"]).round(1))
    print(f"\n{len(short)} of {len(results)} fits on {results['file'].nunique()} files stopped short.")
    best = results.loc[results.groupby(["file", "classes"])["loglik"].idxmax()]
    regular = results.merge(best.loc[best["problems"] == 0, ["file", "classes"]])
    print(f"Where the best has no problem, {(regular['below'] > SHORT).sum()} of {len(regular)} did.")
    print(f"{(short['problems'] == 0).sum()} of those that stopped short named no problem.")
    print(f"{results['cpu'].sum() / 60:.0f} CPU minutes; the median fit took {results['cpu'].median():.1f} s")


if __name__ == "__main__":
    main()
