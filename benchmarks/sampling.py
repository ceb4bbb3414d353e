"""Effective draws per CPU second, warm-up included, for Sen, Cohen and Kim's two-class 2PL.

    python benchmarks/sampling.py ../shared/data/sim_two_classes.csv [SAMPLER ...]

It needs `pip install numpyro nutpie` and the `jags` program. Each sampler runs one chain. The ESS is the bulk
one, over the 115 free parameters. mixirt's time includes its search for the mode; the others start there for
nothing, so their labels never switch.
"""

import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
from arviz_stats.base import array_stats
from scipy.special import expit

import mixirt as mx
from mixirt.bayes.modes import ModeSearch
from mixirt.bayes.target import Target
from mixirt.estimation.search import Search
from mixirt.likelihood.sample import Sample

sys.path.append(str(Path(__file__).resolve().parents[1] / "validation"))
from bayes_jags import run_jags

MODEL = mx.Model("2pl", classes=2, priors="sen2016")


def paper_parameters(layout, x):
    params = layout.unpack(x)
    share = expit(params.class_logit[1, 0])
    return {"a": params.slope, "b": params.location[..., 0], "mu": params.mean, "share": share}


def columns(layout, xs):
    return np.array([np.concatenate([*map(np.ravel, paper_parameters(layout, x).values())]) for x in xs])


def by_mixirt(frame, mode):
    start = time.process_time()
    record = mx.sample(MODEL, frame, chains=1, draws=2000, workers=1).record
    seconds = time.process_time() - start
    return columns(record.layout, record.xs), seconds


def by_nutpie(frame, mode, whitened=False):
    """On mixirt's likelihood and coordinates; `whitened` also gives it the curvature at the mode."""
    import nutpie
    from nutpie.compiled_pyfunc import from_pyfunc

    target, size = Target(mode.likelihood), len(mode.x)
    centre, root = target.position_of(mode.x), mode.root if whitened else np.eye(size)

    def log_density(white):
        point = target(centre + root @ white)
        return point.log_density, point.gradient @ root

    model = from_pyfunc(
        size,
        lambda: log_density,
        lambda *seeds: lambda white: {"white": white.copy()},
        [np.dtype(float)],
        [(size,)],
        ["white"],
        make_initial_point_fn=lambda seed: np.random.default_rng(seed).normal(0, 0.05, size),
    )
    start = time.process_time()
    trace = nutpie.sample(model, draws=2000, tune=400, chains=1, cores=1, seed=1, progress_bar=False)
    seconds = time.process_time() - start
    xs = [target(centre + root @ white).by_product[0] for white in trace.posterior["white"].to_numpy()[0]]
    return columns(mode.likelihood.layout, xs), seconds


def by_numpyro(frame, mode):
    """Traits sampled and the class summed out."""
    import jax
    import jax.numpy as jnp
    import numpyro
    from numpyro import distributions as dist
    from numpyro.infer import MCMC, NUTS, init_to_value

    answers = jnp.array(frame.to_numpy(float))
    people, items = answers.shape

    def model():
        a = numpyro.sample("a", dist.HalfNormal(1).expand([2, items]).to_event())
        b = numpyro.sample("b", dist.Normal().expand([2, items]).to_event())
        mu = numpyro.sample("mu", dist.Normal().expand([2]).to_event())
        share = numpyro.sample("share", dist.Beta(0.5, 0.5))
        z = numpyro.sample("z", dist.Normal().expand([people]).to_event())
        logit = a * (z[:, None, None] + mu[:, None] - b)  # [person, class, item]
        by_class = (answers[:, None] * logit - jax.nn.softplus(logit)).sum(axis=2)
        numpyro.factor("y", jax.nn.logsumexp(by_class + jnp.log(jnp.array([1 - share, share])), axis=1).sum())

    values = paper_parameters(mode.likelihood.layout, mode.x) | {"z": np.zeros(people)}
    sampler = NUTS(model, init_strategy=init_to_value(values=jax.tree.map(jnp.array, values)))
    chain = MCMC(sampler, num_warmup=300, num_samples=700, progress_bar=False)
    start = time.process_time()
    chain.run(jax.random.key(1))
    draws = np.hstack([np.reshape(np.array(chain.get_samples()[k]), (700, -1)) for k in list(values)[:4]])
    return draws, time.process_time() - start


def by_jags(frame, mode):
    start = paper_parameters(mode.likelihood.layout, mode.x)
    draws, seconds = run_jags("2pl", frame.to_numpy(), 100, 500, 1, **start)
    return draws.drop(columns="deviance").to_numpy(), seconds


SAMPLERS = {
    "mixirt": by_mixirt,
    "nutpie": by_nutpie,
    "nutpie-whitened": lambda frame, mode: by_nutpie(frame, mode, whitened=True),
    "numpyro": by_numpyro,
    "jags": by_jags,
}

if __name__ == "__main__":
    frame = pd.read_csv(sys.argv[1])
    sample = Sample.prepare(mx.Responses(frame), MODEL)
    mode = ModeSearch(Search(sample.schema, sample.patterns)).of(MODEL)[0]
    mx.sample(MODEL, frame[:100], chains=1, draws=20, warmup=20, starts=1)  # loads the compiled code
    print(f"{'':16}{'CPU s':>8}{'least ESS':>11}{'median':>8}{'least / s':>11}{'median / s':>12}")
    for name in sys.argv[2:] or SAMPLERS:
        draws, seconds = SAMPLERS[name](frame, mode)
        least, median = np.quantile(array_stats.ess(draws.T[:, None]), [0, 0.5])
        rates = f"{least / seconds:11.3g}{median / seconds:12.3g}"
        print(f"{name:16}{seconds:8.1f}{least:11.0f}{median:8.0f}{rates}", flush=True)
