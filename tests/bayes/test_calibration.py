"""Simulation-based calibration: a value drawn from the prior has a uniform rank among the posterior draws.

Priors, answers and the log-likelihood are written out here. `pytest -s` shows the p-values.
"""

import numpy as np
import pandas as pd
import pytest
from posterior_cases import at_nodes
from scipy import stats
from scipy.special import expit

import mixirt as mx

REPLICATIONS, PEOPLE, ITEMS, KEPT, THINNING = 100, 150, 6, 99, 3


class TwoClassRasch:
    model = mx.Model("rasch", classes=2, priors="sen2016")
    chains = 2  # so that they jump between modes; the one that began in the lighter is ranked

    def from_prior(self, rng):
        return rng.dirichlet([0.5, 0.5]), rng.normal(size=2), rng.normal(size=(2, ITEMS))

    def from_draws(self, draws):
        share, mean, place = (draws.filter(like=name).to_numpy() for name in ("share", "mean", "difficulty"))
        return zip(share, mean, place.reshape(-1, 2, ITEMS), strict=True)

    def chances(self, rng, share, mean, place):
        member = rng.choice(2, PEOPLE, p=share)
        return expit(rng.normal(mean[member])[:, None] - place[member])

    def quantities(self, answers, share, mean, place):
        """None depends on the labels."""
        large, small = np.argsort(-share)
        by_class = [at_nodes(answers, np.ones(ITEMS), place[c], mean[c]).sum(axis=1) for c in (0, 1)]
        return {
            "smaller share": share[small],
            "larger class's mean": mean[large],
            "smaller class's mean": mean[small],
            "larger class's difficulty less its mean": place[large, 0] - mean[large],
            "smaller class's difficulty": place[small, 1],
            "distance between the classes": np.std(place[0] - place[1]),
            "log-likelihood": np.log(share @ by_class).sum(),
        }


class ZeroInflated2PL:
    model = mx.Model("2pl", zero_inflated=True)
    chains = 1

    def from_prior(self, rng):
        slope = rng.lognormal(0.3, 0.75, ITEMS)
        return rng.random(), slope, rng.normal(rng.normal(0, 4), 4, ITEMS) / slope

    def from_draws(self, draws):
        slope, place = (draws.filter(like=name).to_numpy() for name in ("discrimination", "difficulty"))
        return zip(draws["zero class: share"], slope, place, strict=True)

    def chances(self, rng, zero, slope, place):
        return (rng.random((PEOPLE, 1)) > zero) * expit(slope * (rng.normal(size=(PEOPLE, 1)) - place))

    def quantities(self, answers, zero, slope, place):
        chance = zero * ~answers.any(axis=1) + (1 - zero) * at_nodes(answers, slope, place, 0).sum(axis=1)
        return {
            "zero share": zero,
            "discrimination": slope[0],
            "largest discrimination": slope.max(),
            "difficulty": place[1],
            "mean difficulty": place.mean(),
            "log-likelihood": np.log(chance).sum(),
        }


def ranks(case, seed):
    rng = np.random.default_rng([2016, seed])
    while True:  # an item that does not vary would be set aside, and selecting on the answers biases no rank
        truth = case.from_prior(rng)
        answers = (rng.random((PEOPLE, ITEMS)) < case.chances(rng, *truth)).astype(int)
        if np.ptp(answers, axis=0).all():
            break
    frame = pd.DataFrame(answers).add_prefix("q")
    options = {"warmup": 100, "draws": KEPT * THINNING, "starts": 4, "seed": seed, "workers": 1}
    posterior = mx.sample(case.model, frame, chains=case.chains, **options).of_chains([case.chains])
    drawn = [case.quantities(answers, *draw) for draw in case.from_draws(posterior.draws[::THINNING])]
    return (pd.DataFrame(drawn) < pd.Series(case.quantities(answers, *truth))).sum()


@pytest.mark.slow
@pytest.mark.parametrize("case", [TwoClassRasch(), ZeroInflated2PL()], ids=lambda case: case.model.name)
def test_ranks_are_uniform(case):
    table = pd.DataFrame([ranks(case, seed) for seed in range(REPLICATIONS)])
    p_values = table.apply(lambda rank: stats.chisquare(np.bincount(rank // 10, minlength=10)).pvalue)
    print(f"\n{p_values.round(3).to_string()}")
    assert p_values.min() > 0.01 / len(p_values)
