"""A posterior in ArviZ's form."""

from inspect import signature
from typing import Any

import numpy as np

from mixirt.bayes.diagnostics import varies
from mixirt.bayes.draws import Draws
from mixirt.errors import MixirtError


def to_arviz(record: Draws, log_likelihood: bool) -> Any:
    try:
        import arviz
    except ImportError:
        raise MixirtError("to_arviz needs ArviZ. Install it: pip install arviz.") from None
    trace, rows = record.trace, record.labels.assign(label=record.watched_names[:-2])
    rows = rows[varies(record.values)]
    variable = rows["parameter"].str.replace(r"_\d+$", "", regex=True)
    variable = variable.mask(rows["table"] == "effects", "effect")
    posterior, coords, dims = {}, {}, {}
    for name, own in rows.groupby(variable, sort=False):
        posterior[name] = record.values[..., own.index]
        dims[name] = [f"{name}_of"]
        coords[f"{name}_of"] = own["label"].str.removesuffix(f": {name}").tolist()
    groups = {
        "posterior": posterior,
        "sample_stats": {
            "diverging": trace.divergent,
            "energy": trace.energy,
            "n_steps": trace.steps,
            "loglik": trace.loglik,
            "conditional_deviance": trace.conditional_deviance,
        },
    }
    if log_likelihood:
        sample = record.sample
        person = np.repeat(sample.patterns.of_row, sample.data.counts[sample.rows].astype(int))
        by_pattern = record.pattern_logliks(sample.patterns, len(record.xs)).reshape(*trace.loglik.shape, -1)
        groups["log_likelihood"], dims["answers"] = {"answers": by_pattern[..., person]}, ["person"]
    if "posterior" in signature(arviz.from_dict).parameters:  # before ArviZ 1.0
        return arviz.from_dict(**groups, coords=coords, dims=dims)
    return arviz.from_dict(groups, coords=coords, dims=dims)
