"""The preconditioner, against the observed information that it stands in for."""

import numpy as np
import pytest

import mixirt as mx
from mixirt.estimation.lbfgs import Lbfgs
from mixirt.estimation.preconditioner import preconditioner, times

pytestmark = pytest.mark.filterwarnings("ignore::mixirt.MixirtWarning")


def long_test(categories, n=1500, items=30):
    """So reliable that the trait's origin and unit are by far EM's slowest directions."""
    rng = np.random.default_rng(0)
    group = np.arange(n) % 2
    logit = np.linspace(1.2, 2, items) * (rng.normal(0.4 * group)[:, None] - rng.uniform(-1, 1, items))
    cuts = np.linspace(-1, 1, categories + 1)[1:-1] * 2
    answers = ((logit + rng.logistic(size=logit.shape))[..., None] > cuts).sum(axis=2)
    return mx.Responses({f"q{j}": own for j, own in enumerate(answers.T)} | {"group": group}, "q*")


@pytest.mark.parametrize(
    ("family", "categories", "options"),
    [
        ("2pl", 2, {}),
        ("rasch", 2, {}),
        ("graded", 4, {}),
        ("nominal", 3, {}),
        ("2pl", 2, {"groups": "group"}),
        ("2pl", 2, {"groups": "group", "shared": "none"}),
    ],
)
def test_the_expansion_removes_the_slow_directions_of_em(family, categories, options):
    fitted = mx.fit(mx.Model(family, **options), long_test(categories)).record
    likelihood, x = fitted.likelihood, fitted.solution.x
    whole = preconditioner(likelihood, likelihood.e_step(x))
    information = likelihood.observed_information(x)
    with_it, without = (
        np.linalg.eigvals([times(row, *inverse) for row in information]).real
        for inverse in (whole, whole._replace(directions=0 * whole.directions))
    )
    # The eigenvalues would all be 1 for the exact inverse.
    assert without.min() < 0.2
    assert 0.4 < with_it.min() < with_it.max() < 1.7


def test_parameters_that_are_held_do_not_move_with_the_expansion():
    fitted = mx.fit("2pl", long_test(2)).record
    free = np.array([parameter.item != "q0" for parameter in fitted.parameterisation.constraints.parameters])
    run = Lbfgs(fitted.likelihood, start := 0.7 * fitted.solution.x, free)
    run.run(1e-7, 200)
    assert run.converged
    assert (run.x == start)[~free].all()
    assert abs(run.e_step.gradient[free]).max() < 0.01
