import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from kinds import KINDS, data_for
from scipy.special import log_softmax, logsumexp

from mixirt.estimation.covariance import jacobian
from mixirt.estimation.starting_values import from_margins
from mixirt.likelihood.e_step import EStepKernel
from mixirt.likelihood.estimation_data import EstimationData
from mixirt.likelihood.integration import integrator
from mixirt.likelihood.parameterisation import Parameterisation
from mixirt.likelihood.patterns import Covariates, Patterns
from mixirt.likelihood.start_statistics import StartStatistics


@settings(max_examples=40, deadline=None, derandomize=True, database=None)
@given(
    items=st.integers(1, 60),
    rows=st.integers(1, 400),
    width=st.sampled_from([8, 24, 64]),
    extremity=st.sampled_from([1, 10, 100]),
    missing=st.sampled_from([0, 0.3, 0.9]),
    seed=st.integers(0, 1000),
)
@example(items=500, rows=60, width=32, extremity=1, missing=0, seed=0)
@example(items=500, rows=60, width=32, extremity=100, missing=0.3, seed=0)
@example(items=8, rows=6000, width=16, extremity=100, missing=0, seed=0)
def test_kernel_agrees_with_plain_log_space_numpy(items, rows, width, extremity, missing, seed):
    rng = np.random.default_rng(seed)
    sizes = rng.integers(2, 7, items)
    codes = np.where(rng.random((rows, items)) < missing, -1, rng.integers(sizes, size=(rows, items)))
    log_prob = [
        log_softmax(rng.normal(0, extremity, (size, width)).clip(-300, 300), axis=0) for size in sizes
    ]
    group, weight = rng.integers(min(rows, 3), size=rows), rng.exponential(size=rows)
    group = np.unique(group, return_inverse=True)[1]
    mass = rng.dirichlet(np.ones(width), group.max() + 1) * (np.arange(width) != 3)

    with np.errstate(divide="ignore"):
        joint = np.log(mass[group])
    for answers, table in zip(codes.T, log_prob, strict=True):
        joint += np.where(answers[:, None] < 0, 0, table[answers])
    loglik = logsumexp(joint, axis=1)
    posterior = np.exp(joint - loglik[:, None])
    chosen = np.vstack(
        [answers == np.arange(size)[:, None] for answers, size in zip(codes.T, sizes, strict=True)]
    )

    patterns = Patterns.collapse(codes.astype(np.int8), sizes, weight, Covariates({}, group))
    kernel, found = (
        EStepKernel(patterns.trie, np.exp(np.vstack(log_prob)), True),
        np.empty((len(patterns), width)),
    )
    by_pattern, people = kernel.run(slice(0, len(patterns)), patterns.profile, mass, patterns.weight, found)

    np.testing.assert_allclose(by_pattern[patterns.of_row], loglik, rtol=1e-11, atol=1e-11)
    np.testing.assert_allclose(found[patterns.of_row], posterior, atol=1e-9)
    np.testing.assert_allclose(
        people, (group == np.arange(len(mass))[:, None]) * weight @ posterior, atol=1e-8
    )
    np.testing.assert_allclose(kernel.counts(), chosen * weight @ posterior, atol=1e-8)


EXTRA = {
    "own shapes": ("class covariates", {"trait": "ramsay:3,3", "own_shapes": True, "ceiling_inflated": True}),
    "shared difficulties": ("classes", {"shared": ["difficulty"], "trait": "mixture:2,free"}),
    "priors": (
        "zero and ceiling",
        {"priors": {"discrimination": "lognormal:0,1", "difficulty": "normal:0,2"}},
    ),
    "spread": (
        "class covariates",
        {"specific": {"second": {"item1": 0.5, "item4": -1}}, "trait": "histogram"},
    ),
}


@pytest.mark.parametrize("name", [*KINDS, *EXTRA])
def test_gradient_is_exact_and_packing_round_trips(name):
    kind, changes = EXTRA.get(name, (name, {}))
    model = KINDS[kind][0].replace(**changes)
    sample = EstimationData.prepare(data_for(kind), model)
    parameterisation = Parameterisation(model, sample.schema)
    x = parameterisation.pack(from_margins(parameterisation, StartStatistics(sample.patterns)))
    x += np.random.default_rng(0).normal(0, 0.3, len(x))
    likelihood = integrator(parameterisation, sample.patterns, x)
    numeric = jacobian(lambda at: np.array([likelihood.e_step(at).objective]), x)[0]
    np.testing.assert_allclose(likelihood.e_step(x).gradient, numeric, rtol=1e-6, atol=1e-4)
    np.testing.assert_allclose(parameterisation.pack(parameterisation.unpack(x)), x, atol=1e-9)


def collapsed(codes, sizes):
    return Patterns.collapse(codes.astype(np.int8), sizes, np.ones(len(codes)), Covariates.none(len(codes)))


def test_the_trie_spells_out_every_answer_of_booklets_and_long_scales():
    rng = np.random.default_rng(0)
    sizes = np.concatenate([np.full(60, 2), [101, 101, 2, 11, 101]])
    codes = rng.integers(sizes, size=(9000, len(sizes)))
    codes[(np.arange(len(sizes)) - 13 * rng.integers(5, size=(9000, 1))) % len(sizes) >= 30] = -1
    codes[rng.random(codes.shape) < 0.01] = -1
    patterns = collapsed(codes, sizes)
    trie, item_of = patterns.trie, np.repeat(np.arange(len(sizes)), sizes)
    spelt = np.full(patterns.codes.shape, -1)
    pattern, node = np.repeat(np.arange(len(patterns)), 4 * np.diff(trie.bounds)), trie.leaves.ravel()
    while (pattern := pattern[node > 0]).size:
        node = node[node > 0]
        item = item_of[trie.cell[node]]
        spelt[pattern, item] = trie.cell[node] - (np.cumsum(sizes) - sizes)[item]
        node = trie.parent[node]
    np.testing.assert_array_equal(spelt[patterns.of_row], codes)
    assert patterns.most_answers == 30


def test_patterns_are_distinct_and_complete_even_if_every_hash_collides(monkeypatch):
    codes = np.random.default_rng(0).integers(-1, 2, size=(300, 4))
    monkeypatch.setattr("mixirt.likelihood.patterns._sort_keys", lambda *_: np.zeros(300, np.uint64))
    patterns = collapsed(codes, np.full(4, 2))
    assert len(patterns) == len(np.unique(codes, axis=0))
    np.testing.assert_array_equal(patterns.codes[patterns.of_row], codes)
