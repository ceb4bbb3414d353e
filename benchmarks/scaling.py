"""How time and memory grow with rows, items and cores.

    python benchmarks/scaling.py [--only rows]

The data are simulated 2PL answers. Times are warm wall times, from a table in memory, and the least of a few
runs. It prints the third table of docs/performance.md.
"""

import argparse
import resource
import time
import warnings

import numpy as np
from peers import simulated

import mixirt as mx


def seconds(work, repeats=3):
    times = []
    for _ in range(repeats):
        began = time.perf_counter()
        work()
        times.append(time.perf_counter() - began)
    return min(times)


def fitting(frame, model="2pl", workers=1, starts=None, errors=False, **keywords):
    def work():
        fit = mx.fit(model, mx.Responses(frame, "q*", **keywords), workers=workers, starts=starts)
        return fit.items if errors else fit

    return work


def compared(first, second, faster=False):
    ratio = f"{first / second:.1f} times as fast" if faster else f"{second / first:.1f} times as long"
    return f"{first:.2f} s and {second:.2f} s: {ratio}"


def memory():
    spent = seconds(fitting(simulated(1_000_000), errors=True), 1)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    yield "1,000,000 x 40 with standard errors, one thread", f"{spent:.1f} s, {peak:,.0f} MB at the peak"


def rows():
    rng = np.random.default_rng(2)
    frame = simulated(1_000_000).assign(age=rng.normal(size=1_000_000), w=rng.lognormal(size=1_000_000))
    cases = {"": {}, ", a covariate and weights": {"model": mx.Model("2pl", trait_on="age"), "weight": "w"}}
    for title, options in cases.items():
        times = (seconds(fitting(frame[:n], **options)) for n in (100_000, 1_000_000))
        yield f"100,000 and 1,000,000 rows of 40 items{title}", compared(*times)


def booklets():
    wide = simulated(100_000, 500)
    wide = wide[np.random.default_rng(3).permutation(wide.columns)]
    first = 25 * np.random.default_rng(4).integers(20, size=(len(wide), 1))
    place = (np.arange(500) - first) % 500
    times = {
        count: seconds(fitting(wide.where(place < count).astype(float))) for count in (50, 100, 250, 500)
    }
    yield (
        "100,000 people who answer 50, 100, 250 and 500 of 500 items",
        ", ".join(f"{t:.2f} s" for t in times.values()),
    )
    yield (
        "The same people on all of 50 items, and on 50 of 500",
        compared(seconds(fitting(wide.iloc[:, :50].astype(float))), times[50]),
    )


def cores():
    classes, large = mx.Model("2pl", classes=2), simulated(1_000_000)
    cases = {
        "100 starts of two classes, 2,000 x 28": (simulated(2_000, 28), {"model": classes, "starts": 100}),
        "40 starts of two classes, 20,000 x 28": (simulated(20_000, 28), {"model": classes, "starts": 40}),
        "one 2PL, 1,000,000 x 40": (large, {}),
        "the same with standard errors": (large, {"errors": True}),
    }
    for title, (frame, options) in cases.items():
        # In turns, so that a slow spell of the machine falls on both.
        turns = [[seconds(fitting(frame, workers=count, **options), 1) for count in (1, 2)] for _ in range(4)]
        yield f"One core and two: {title}", compared(*np.min(turns, axis=0), faster=True)


def analysis():
    frame = simulated(100_000)
    yield (
        "`analyze` on 100,000 x 40, two threads",
        f"{seconds(lambda: mx.analyze(frame, workers=2), 1):.0f} s",
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="memory, rows, booklets, cores or analysis")
    only = parser.parse_args().only
    warnings.simplefilter("ignore", mx.MixirtWarning)
    mx.analyze(mx.Responses(simulated(300, 8).assign(age=np.arange(300)), "q*"), trait_on="age")  # warm up
    print("| Work | Result |\n|---|---|")
    for part in (memory, rows, booklets, cores, analysis):
        for title, result in part() if only in part.__name__ else ():
            print(f"| {title} | {result} |", flush=True)


if __name__ == "__main__":
    main()
