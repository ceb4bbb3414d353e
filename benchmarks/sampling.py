"""One row of the MCMC table of benchmarks/peers.py: Sen, Cohen and Kim's two-class 2PL by one sampler.

    python benchmarks/sampling.py SAMPLER FILE

Each sampler runs one chain. mixirt's time includes its search for the mode; the others start there for
nothing, so their labels never switch.
"""

import json
import shutil
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
from arviz_stats.base import array_stats
from peers import ABSENT
from scipy.special import expit, logit

import mixirt as mx
from mixirt.bayes.modes import ModeSearch
from mixirt.bayes.target import Target
from mixirt.estimation.multistart import Search
from mixirt.likelihood.estimation_data import EstimationData

sys.path.append(str(Path(__file__).resolve().parents[1] / "validation"))
from bayes_jags import run_jags

MODEL = mx.Model("2pl", classes=2, priors="sen2016")


def clocks():
    """CPU and wall seconds."""
    return np.array([time.process_time(), time.perf_counter()])


def paper_parameters(parameterisation, x):
    params = parameterisation.unpack(x)
    share = expit(params.class_logit[1, 0])
    return {"a": params.slope[..., 0], "b": params.location[..., 0], "mu": params.mean[:, 0], "share": share}


def columns(parameterisation, xs):
    return np.array(
        [np.concatenate([*map(np.ravel, paper_parameters(parameterisation, x).values())]) for x in xs]
    )


def by_mixirt(frame, mode):
    start = clocks()
    record = mx.sample(MODEL, frame, chains=1, draws=2000, workers=1).record
    seconds = clocks() - start
    return columns(record.parameterisation, record.xs), seconds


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
    start = clocks()
    trace = nutpie.sample(model, draws=2000, tune=400, chains=1, cores=1, seed=1, progress_bar=False)
    seconds = clocks() - start
    xs = [target(centre + root @ white).state.x for white in trace.posterior["white"].to_numpy()[0]]
    return columns(mode.likelihood.parameterisation, xs), seconds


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
        odds = a * (z[:, None, None] + mu[:, None] - b)  # [person, class, item]
        by_class = (answers[:, None] * odds - jax.nn.softplus(odds)).sum(axis=2)
        numpyro.factor("y", jax.nn.logsumexp(by_class + jnp.log(jnp.array([1 - share, share])), axis=1).sum())

    values = paper_parameters(mode.likelihood.parameterisation, mode.x) | {"z": np.zeros(people)}
    sampler = NUTS(model, init_strategy=init_to_value(values=jax.tree.map(jnp.array, values)))
    chain = MCMC(sampler, num_warmup=300, num_samples=700, progress_bar=False)
    start = clocks()
    chain.run(jax.random.key(1))
    draws = np.hstack([np.reshape(np.array(chain.get_samples()[k]), (700, -1)) for k in list(values)[:4]])
    return draws, clocks() - start


def by_jags(frame, mode):
    values, start = paper_parameters(mode.likelihood.parameterisation, mode.x), clocks()
    draws, cpu = run_jags("2pl", frame.to_numpy(), 100, 500, 1, **values)
    names = [f"{kind}[{c},{j + 1}]" for kind in "ab" for c in (1, 2) for j in range(frame.shape[1])]
    return draws[[*names, "mu[1]", "mu[2]", "share"]].to_numpy(), (cpu, (clocks() - start)[1])


SAMPLERS = {
    "mixirt": by_mixirt,
    "nutpie, whitened": lambda frame, mode: by_nutpie(frame, mode, whitened=True),
    "nutpie": by_nutpie,
    "NumPyro": by_numpyro,
    "JAGS": by_jags,
}


def mean_loglik(mode, draws):
    """The marginal one, whatever the sampler saw."""
    likelihood, logliks = mode.likelihood.refined(mode.x), []
    params = likelihood.parameterisation.neutral()
    for draw in draws[:: max(len(draws) // 200, 1)]:
        params.slope[..., 0], difficulty = draw[:-3].reshape(2, 2, -1)
        params.intercept[..., 0], params.mean[:, 0] = -params.slope[..., 0] * difficulty, draw[-3:-1]
        params.class_logit[1] = logit(draw[-1])
        logliks.append(likelihood.loglik(likelihood.parameterisation.pack(params)))
    return np.mean(logliks)


def main(name, file):
    frame = pd.read_csv(file)
    sample = EstimationData.prepare(mx.Responses(frame), MODEL)
    mode = ModeSearch(Search(sample.schema, sample.patterns, workers=1)).of(MODEL)[0]
    # This loads the compiled code.
    mx.sample(MODEL, frame[:100], chains=1, draws=20, warmup=20, starts=1, workers=1)
    if name == "JAGS" and not shutil.which("jags"):
        sys.exit(ABSENT)
    try:
        draws, (cpu, wall) = SAMPLERS[name](frame, mode)
    except ImportError:
        sys.exit(ABSENT)
    least, median = np.quantile(array_stats.ess(draws.T[:, None]), [0, 0.5])
    print(json.dumps([cpu, wall, mean_loglik(mode, draws), least / cpu, median / cpu]))


if __name__ == "__main__":
    main(*sys.argv[1:])
