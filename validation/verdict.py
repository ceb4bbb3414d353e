"""How often `analyze` is right, on data whose truth is known.

    python validation/verdict.py OUT.jsonl [--replications 20] [--workers 2] [--data FOLDER]

Each result is appended as it comes, and the same command goes on where it stopped. FOLDER holds the real
files in which a class is planted. It prints the tables of docs/verdict.md.
"""

import re
import time
import warnings
import zlib
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import delayed
from resuming import parser_of, resumed
from verdict_cells import CELLS, planted_cells

import mixirt as mx

FINDINGS = ("one population", "second dimension", "latent classes", "undecided")


def label(cell):
    return f"{cell.part}: {cell.name}"


def run(cell, replication, seed):
    rng = np.random.default_rng([seed, zlib.crc32(label(cell).encode()), replication])
    began = time.process_time()
    with warnings.catch_warnings(action="ignore", category=mx.MixirtWarning):
        analysis = mx.analyze(mx.Responses(pd.DataFrame(cell.answers(rng)).add_prefix("q"), "q*"), workers=1)
    verdict, contest = analysis.verdict, analysis.record.contest
    return {
        "cell": label(cell),
        "replication": replication,
        "finding": verdict.finding,
        "is_right": bool(cell.is_right(verdict)),
        "usual_classes": analysis.usual_classes,
        "model": analysis.record.best,
        "contest": contest and [contest.classes.model.name, contest.lead, contest.z, contest.form.sd],
        "cpu": time.process_time() - began,
    }


def summarise(results, cells):
    def row(name, own):
        counts = [len(own), *((own["finding"] == finding).sum() for finding in FINDINGS)]
        counts += [own["is_right"].sum(), (own["usual_classes"] > 1).sum()]
        return f"| {name} | {' | '.join(map(str, counts))} |"

    head = ["Truth", "Data sets", *map(str.capitalize, FINDINGS), "Right", "Usual analysis finds classes"]
    for part in dict.fromkeys(cell.part for cell in cells):
        print(f"\n{part}\n\n| {' | '.join(head)} |\n|---|{'--:|' * (len(head) - 1)}")
        for cell in (cell for cell in cells if cell.part == part):
            print(row(cell.name, results[results["cell"] == label(cell)]))
        print(row("All", results[results["cell"].str.startswith(f"{part}:")]))
    print(f"\n{results['cpu'].sum() / 60:.0f} CPU minutes")


def main():
    parser = parser_of(__doc__, replications=20, workers=2, seed=2033)
    parser.add_argument("--data", type=Path)
    parser.add_argument("--only", default="", help="run the cells that this regular expression finds")
    options = parser.parse_args()
    cells = [*CELLS, *(planted_cells(options.data) if options.data else [])]
    cells = [cell for cell in cells if re.search(options.only, label(cell))]

    def tasks_left(stored):
        done = {(result["cell"], result["replication"]) for result in stored}
        return [
            delayed(run)(cell, replication, options.seed)
            for replication in range(options.replications)
            for cell in cells
            if (label(cell), replication) not in done
        ]

    summarise(pd.DataFrame(resumed(options.out, options.workers, tasks_left)), cells)


if __name__ == "__main__":
    main()
