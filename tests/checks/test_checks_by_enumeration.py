"""Against the definitions, worked through over every possible pattern of a short test."""

from dataclasses import replace
from functools import cache
from itertools import combinations, product

import numpy as np
import pandas as pd
import pytest
from scipy.linalg import block_diag, null_space

import mixirt as mx
from mixirt.checks import local_dependence, person_fit
from mixirt.checks.points import Points
from mixirt.estimation.covariance import jacobian
from mixirt.likelihood.integration import integrator
from mixirt.likelihood.patterns import Patterns
from mixirt.results.fitted import Fitted

PLACES = np.linspace(-1, 1, 7)
BINARY = {"discrimination": np.resize([1.0, 1.4, 1.9], 7), "difficulty": PLACES}
ORDINAL = {"discrimination": [1.0, 1.4, 1.9, 1.2, 1.5], "thresholds": PLACES[1:6, None] + [-0.6, 0.6]}
CASES = {
    "gpcm": (mx.Model("gpcm"), ORDINAL),
    "zero and ceiling": (
        mx.Model("graded", zero_inflated=True, ceiling_inflated=True),
        ORDINAL | {"zero_share": 0.2, "ceiling_share": 0.1},
    ),
    "classes": (
        mx.Model("rasch", classes=2),
        {"difficulty": [PLACES, PLACES + np.resize([2, -2, 0], 7)], "shares": [0.6, 0.4]},
    ),
    "skewed": (mx.Model("2pl", trait="skew-normal"), BINARY | {"trait": {"slant": 4}}),
    "covariate": (
        mx.Model("2pl", zero_inflated=True, trait_on=["x"], zero_on=["x"]),
        BINARY | {"zero_share": 0.3, "trait_on": {"x": 0.8}, "zero_on": {"x": -1}},
    ),
    "groups": (mx.Model("2pl", groups="x"), BINARY | {"mean": [0, 0.6], "sd": [1, 1.2]}),
    "second factor": (
        mx.Model("2pl", specific={"second": "item1:item3"}),
        BINARY | {"discrimination": {"trait": BINARY["discrimination"], "second": [1.4] * 3 + [0] * 4}},
    ),
}
both = pytest.mark.parametrize(("case", "gaps"), list(product(CASES, [False, True])))


@cache
def fit_of(case, gaps):
    """With gaps there are three booklets, and which one a person gets depends on the covariate."""
    (model, params), rng = CASES[case], np.random.default_rng(2)
    x = rng.integers(2, size=3000)
    data = mx.simulate(model, params, len(x), seed=4, covariates=pd.DataFrame({"x": x}))
    frame = data.frame.astype(float).assign(x=x)
    if gaps:
        booklet = x + rng.integers(2, size=len(x))
        frame.loc[booklet == 0, "item1"] = frame.loc[booklet == 2, ["item2", "item5"]] = np.nan
    return mx.fit(model, mx.Responses(frame, data.items), starts=3, workers=1)


class Enumerated:
    """Every complete pattern, with its probability for each covariate profile by the likelihood itself."""

    def __init__(self, fit):
        record = self.record = fit.record
        self.patterns, self.x = record.sample.patterns, record.solution.x
        self.every = np.array(list(product(*map(range, self.patterns.sizes))))
        profiles, count = self.patterns.profiles, len(self.every)
        self._all = Patterns.collapse(
            np.tile(self.every, (len(profiles), 1)),
            self.patterns.sizes,
            np.ones(count * len(profiles)),
            profiles[np.repeat(np.arange(len(profiles)), count)],
        )
        self._likelihood = integrator(record.parameterisation, self._all, self.x, record.solution.quadrature)

    def chances(self, x):
        return np.exp(self._likelihood.pattern_logliks(x))[self._all.of_row].reshape(-1, len(self.every))

    def forms(self):
        """Profile, items answered, and the codes and weights of the patterns with both."""
        keys = np.column_stack([self.patterns.profile, self.patterns.codes >= 0])
        for key in np.unique(keys, axis=0):
            rows = (keys == key).all(axis=1)
            yield key[0], key[1:] == 1, self.patterns.codes[rows], self.patterns.weight[rows]

    def margins(self, group):
        """Residuals, covariance and derivative: each category, then each pair."""
        chances, inside = self.chances(self.x), self.patterns.profiles.group == group
        slopes = jacobian(lambda x: self.chances(x).ravel(), self.x).reshape(*chances.shape, -1)
        center = np.average(chances, 0, self.patterns.profile_weight * inside) @ self.every
        sizes = self.patterns.sizes

        def terms(codes, answered):
            score = (codes - center) * answered
            singles = [
                (codes[:, j] == k) * answered[j] for j in range(len(sizes)) for k in range(1, sizes[j])
            ]
            return np.array(
                singles + [score[:, j] * score[:, k] for j, k in combinations(range(len(sizes)), 2)]
            )

        residual = covariance = derivative = 0
        for profile, answered, codes, weight in self.forms():
            if inside[profile]:
                values, chance, n = terms(self.every, answered), chances[profile], weight.sum()
                residual = residual + terms(codes, answered) @ weight - n * values @ chance
                covariance = covariance + n * np.cov(values, aweights=chance, ddof=0)
                derivative = derivative + n * values @ slopes[profile]
        return residual, covariance, derivative

    def quadratic_form(self):
        residuals, covariances, derivatives = zip(
            *map(self.margins, np.unique(self.patterns.profiles.group)), strict=True
        )
        free = null_space(np.vstack(derivatives).T, rcond=1e-9)
        matrix = free @ np.linalg.solve(free.T @ block_diag(*covariances) @ free, free.T)
        return np.concatenate(residuals), matrix, free.shape[1]


@both
def test_overall_fit(case, gaps):
    fit = fit_of(case, gaps)
    residual, matrix, df = Enumerated(fit).quadratic_form()
    check = fit.check()
    assert check.overall.df == df
    assert check.overall.statistic == pytest.approx(residual @ matrix @ residual, rel=1e-3)


@pytest.mark.parametrize("case", CASES)
def test_pairs_get_the_score_test_with_the_expected_information(case):
    fit = fit_of(case, False)
    every, points = Enumerated(fit), Points(fit.record)
    cells, chances = points.lowest + every.every, every.chances(every.x)
    given = points.prob[cells].prod(axis=1)  # [pattern, point]
    lower, higher = (
        np.equal.outer(points.item, points.item) * side(points.category[:, None], points.category)
        for side in (np.greater, np.less)
    )
    u = ((lower * 1 - higher) @ points.prob)[cells]
    slopes = jacobian(lambda x: np.log(every.chances(x)).ravel(), every.x)
    root = np.sqrt(chances * every.patterns.profile_weight[:, None]).reshape(-1, 1)
    observed = np.ravel_multi_index(
        [every.patterns.profile, *every.patterns.codes.T], [len(chances), *points.sizes]
    )
    z = []
    for j, k in combinations(range(len(points.sizes)), 2):
        score = (points.prior @ (given * u[:, j] * u[:, k]).T / chances).reshape(-1, 1)
        score -= slopes @ np.linalg.lstsq(root * slopes, root * score, rcond=1e-6)[0]
        z.append(every.patterns.weight @ score[observed, 0] / np.linalg.norm(root * score))
    ours = fit.check().pairs.sort_values(["item_1", "item_2"])["z"].to_numpy()
    assert np.isfinite(ours).sum() >= len(ours) - 3
    # Ours estimates the information from 3,000 people, which is good to a few percent.
    np.testing.assert_allclose(ours[np.isfinite(ours)], np.array(z)[np.isfinite(ours)], rtol=0.05, atol=0.05)


@both
def test_person_fit_is_the_exact_test_given_the_sum(case, gaps):
    fit = fit_of(case, gaps)
    points = Points(fit.record)
    ours, member = person_fit.person_fit(points), fit.record.likelihood.spec[:, None] == range(points.n_specs)
    x = fit.record.solution.x
    theta = next(fit.record.likelihood.posterior_points(x)).theta[0]
    for row in range(0, len(points.codes), 7):
        items = np.flatnonzero(points.codes[row] >= 0)
        codes = points.codes[row, items]
        joint = points.prior[points.profile[row]] * points.prob[points.lowest[items] + codes].prod(axis=0)
        likeliest = (joint @ member).argmax()
        mean = np.round(50 * np.average(theta, axis=0, weights=joint * member[:, likeliest])) / 50
        logs = np.log(points._prob_of(np.array([[likeliest]]), mean[None, None], x)[:, 0])
        subscales = (
            np.column_stack([items < 3, items >= 3]) if points.n_variables > 1 else items[:, None] >= 0
        )
        rivals = np.array(list(product(*map(range, points.sizes[items]))))
        rivals = rivals[(rivals @ subscales == codes.astype(int) @ subscales).all(axis=1)]
        if len(rivals) == 1:
            assert np.isnan([ours["lz"][row], ours["p"][row]]).all()
            continue
        each, own = logs[points.lowest[items] + rivals].sum(axis=1), logs[points.lowest[items] + codes].sum()
        chance = np.exp(each) / np.exp(each).sum()
        if points.n_variables < 2:
            assert ours["p"][row] == pytest.approx(chance[each <= own + 1e-9].sum())
        assert ours["lz"][row] == pytest.approx(
            (own - chance @ each) / np.sqrt(np.cov(each, aweights=chance, ddof=0))
        )


def test_person_fit_does_not_depend_on_the_grid():
    record = fit_of("gpcm", False).record
    finer = replace(record.solution, quadrature=record.solution.quadrature.finer().finer())
    ours, other = (person_fit.person_fit(Points(f)) for f in (record, Fitted(finer, record.sample, 0)))
    np.testing.assert_allclose(ours["lz"], other["lz"], atol=0.02)


@both
def test_sum_scores(case, gaps):
    fit = fit_of(case, gaps)
    every, table = Enumerated(fit), fit.check().sum_scores
    chances, (observed, expected) = every.chances(every.x), np.zeros((2, len(table)))
    for profile, answered, codes, weight in every.forms():
        observed += np.bincount(codes @ answered.astype(int), weight, len(table))
        expected += weight.sum() * np.bincount(every.every @ answered, chances[profile], len(table))
    np.testing.assert_allclose(table["observed"], observed)
    np.testing.assert_allclose(table["expected"], expected, atol=1e-8)
    zero = fit.check().all_zero
    assert (zero.observed, zero.expected) == pytest.approx((observed[0] / fit.n, expected[0] / fit.n))


@pytest.mark.parametrize("case", CASES)
def test_answers_in_the_models_own_proportions_leave_nothing_over(case):
    first = fit_of(case, False)
    every = Enumerated(first)
    frames = [
        pd.DataFrame(every.every, columns=first.record.sample.data.items).assign(
            x=x, count=np.rint(1e7 * chance)
        )
        for x, chance in enumerate(every.chances(every.x))
    ]
    frame = pd.concat(frames, ignore_index=True)
    frame = pd.concat([frame, frame.assign(item2=np.nan)], ignore_index=True)
    data = mx.Responses(frame, "item*", freq="count")
    check = mx.fit(first.model, data, start=first, starts=1, workers=1).check()
    assert check.overall.statistic < 0.1
    assert check.sum_score_test.statistic < 0.1
    assert check.items["chi2"].count() == len(check.items)
    assert check.items["chi2"].max() < 0.1
    assert check.items["rmsd"].max() < 1e-3
    assert check.pairs["residual"].abs().max() < 1e-4
    np.testing.assert_allclose(check.items["infit"], 1, atol=1e-4)


@pytest.mark.parametrize("case", ["zero and ceiling", "classes", "covariate", "groups"])
def test_score_table_averages_the_scores_of_the_patterns(case):
    fit = fit_of(case, False)
    every, check = Enumerated(fit), fit.check()
    chances = every.chances(every.x) * every.patterns.profile_weight[:, None] / fit.n
    frame = pd.DataFrame(np.tile(every.every, (len(chances), 1)), columns=fit.record.sample.data.items)
    scores = fit.score(frame.assign(x=np.repeat(np.arange(len(chances)), len(every.every))))
    total, chance = frame.sum(axis=1), chances.ravel()
    ordinary, share = chance * (1 - scores["p_zero"] - scores["p_ceiling"]), np.bincount(total, chance)
    theta = np.bincount(total, ordinary * scores["theta"]) / np.bincount(total, ordinary)
    square = np.bincount(total, ordinary * (scores["theta"] ** 2 + scores["se"] ** 2)) / np.bincount(
        total, ordinary
    )
    table = check.score_table
    np.testing.assert_allclose(table["share"], share, atol=1e-4)
    np.testing.assert_allclose(table["theta"], theta, atol=1e-3)
    np.testing.assert_allclose(table["se"], np.sqrt(square - theta**2), atol=1e-3)
    for column in table.filter(like="p_"):
        np.testing.assert_allclose(
            table[column], np.bincount(total, chance * scores[column]) / share, atol=1e-3
        )


def test_a_pair_needs_enough_people_in_its_rarest_corner(monkeypatch):
    fit = fit_of("skewed", False)
    every = Enumerated(fit)
    chance = fit.n * every.chances(every.x)[0]
    rarest = [np.bincount(2 * a + b, chance).min() for a, b in combinations(every.every.T, 2)]
    monkeypatch.setattr(local_dependence, "LEAST_EXPECTED", 200)
    pairs = type(fit)(fit.record).check().pairs.sort_values(["item_1", "item_2"])
    assert 0 < pairs["p"].count() < len(pairs)
    np.testing.assert_array_equal(pairs["p"].isna(), np.less(rarest, 200))


@pytest.mark.parametrize("case", CASES)
def test_person_fit_flags_no_more_than_about_its_level(case):
    fit = fit_of(case, False)
    assert 0.005 < fit.check().person_misfit < 0.06
    assert "nan" not in str(fit.check())
