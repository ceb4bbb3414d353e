import numpy as np
import pytest
from populations import answers
from scipy import stats

import mixirt as mx
from mixirt.analysis.lo_mendell_rubin import weighted_chi_square_tail

TWO = mx.Model("rasch", classes=2)


def pair(data):
    return [mx.fit(model, data, starts=4, workers=1) for model in ("rasch", TWO)]


@pytest.mark.parametrize("df", [1, 2, 7, 300])
@pytest.mark.parametrize("p", [0.999, 0.5, 0.05, 1e-30])
def test_equal_weights_give_the_chi_square(df, p):
    assert weighted_chi_square_tail(3 * stats.chi2.isf(p, df), np.full(df, 3.0)) == pytest.approx(p, 1e-5, 0)


@pytest.mark.parametrize("weights", [[1, -1], [40, 1, 0.5, 0, -0.2], np.linspace(-1.5, 2, 30), [0.1, -5, -5]])
def test_the_tail_is_that_of_simulated_sums(weights):
    sums = np.random.default_rng(0).chisquare(1, (200_000, len(weights))) @ weights
    for value in [0, *np.quantile(sums[sums > 0], [0.3, 0.9, 0.99])]:
        p = (sums > value).mean()
        found = weighted_chi_square_tail(value, np.array(weights, float))
        assert found == pytest.approx(p, abs=4 * np.sqrt(p * (1 - p) / len(sums)))


def test_it_is_vuong_s_matrix_from_numerical_derivatives_of_a_plain_likelihood():
    """In other parameters than mixirt's, to which the eigenvalues are invariant."""
    frame = answers(800, 6, shift=2.5)
    fits, (z, weight) = pair(frame), np.polynomial.hermite_e.hermegauss(61)
    patterns, counts = np.unique(frame, axis=0, return_counts=True)

    def logliks(x):  # each class's SD and six difficulties, and then the first's share
        shares, total = [x[-1], 1 - x[-1]] if len(x) > 7 else [1], 0
        for share, (sd, *difficulty) in zip(shares, x[: 7 * len(shares)].reshape(-1, 7), strict=True):
            p = 1 / (1 + np.exp(np.array(difficulty)[:, None] - sd * z))
            total += share * np.exp(patterns @ np.log(p) + (1 - patterns) @ np.log1p(-p)) @ weight
        return np.log(total / weight.sum())

    def derivative(function, x):
        return np.array([function(x + h) - function(x - h) for h in 1e-4 * np.eye(len(x))]) / 2e-4

    scores, inverses = [], []
    for fit in fits:
        trait = fit.trait.pivot(index="class", columns="parameter", values="estimate")
        difficulty = fit.items.query("parameter == 'difficulty'")["estimate"].to_numpy().reshape(-1, 6)
        x = np.column_stack([trait["sd"], difficulty - trait[["mean"]].to_numpy()]).ravel()
        x = np.append(x, list(fit.record.shares.values())[:-1])
        assert logliks(x) @ counts == pytest.approx(fit.loglik, abs=0.01)
        scores.append(derivative(logliks, x))
        inverses.append(np.linalg.inv(derivative(lambda at: derivative(logliks, at) @ counts, x)))
    (g, f), (a_g, a_f) = scores, inverses
    matrix = np.block(
        [[-f * counts @ f.T @ a_f, -f * counts @ g.T @ a_g], [g * counts @ f.T @ a_f, g * counts @ g.T @ a_g]]
    )
    weights, test = np.linalg.eigvals(matrix).real, mx.lrt(*fits, method="lmr")
    assert [test.mean, test.sd] == pytest.approx([weights.sum(), np.sqrt(2 * weights @ weights)], rel=0.01)
    assert test.statistic == pytest.approx(2 * (fits[1].loglik - fits[0].loglik))
    assert test.adjusted_statistic == pytest.approx(test.statistic / (1 + 1 / (8 * np.log(800))))
    assert test.p_value < test.adjusted_p_value < 0.001
    assert "Adjusted" in str(test)


def test_copies_of_each_person_in_one_psu_add_no_evidence():
    frame = answers(500, 6, shift=2)
    tripled = mx.Responses(frame.loc[frame.index.repeat(3)].reset_index(names="person"), "q*", psu="person")
    plain, clustered = (mx.lrt(*pair(data), method="lmr") for data in (frame, tripled))
    assert clustered.statistic == pytest.approx(3 * plain.statistic, rel=1e-3)
    assert np.log(clustered.p_value) == pytest.approx(np.log(plain.p_value), rel=0.02)


def test_refusals():
    fits = [mx.fit(family, answers(300, 6)) for family in ("rasch", "2pl")]
    with pytest.raises(mx.ModelError, match="K latent classes against K - 1"):
        mx.lrt(*fits, method="lmr")
    with pytest.raises(mx.ModelError, match="draws no data"):
        mx.lrt(*fits, method="lmr", bootstrap=True)
    with pytest.raises(mx.ModelError, match="method cannot be"):
        mx.lrt(*fits, method="vlmr")
