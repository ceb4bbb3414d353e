"""The posterior in the coordinates that the sampler moves in.

One fixed metric suits a posterior only as far as it is normal, and three changes to the table's `x` bring it
nearer. A positive value is a softplus, which has no exponential wall above. A share's log odds are a sinh,
which draws in the long tail of a class that may be empty. And where x holds a location b rather than a·b,
it is measured from its class's mean in units of its slope, because the answers speak to a·(b - mean).
"""

import numpy as np

from mixirt.arrays import Floats, Ints
from mixirt.bayes.labels import class_features, reordered
from mixirt.bayes.nuts import Point
from mixirt.compiled import compiled
from mixirt.likelihood.marginal import Integrator
from mixirt.model.parameters import Transform

_LINEAR_ODDS = 2.5  # log odds within about this of zero are left as they are
_FLATTEST = 0.6  # under this slope it is the prior that holds a location


class Target:
    def __init__(self, likelihood: Integrator) -> None:
        self.likelihood = likelihood
        table, slots = likelihood.parameterisation.table, likelihood.parameterisation.slots
        self._positive = np.flatnonzero(
            np.isin(table.transform, [Transform.POSITIVE, Transform.ABOVE_PREVIOUS])
        )
        self._odds = np.flatnonzero([parameter.kind == "share" for parameter in table.parameters])
        free = np.where(table.weight != 0, table.source, -1)
        cut, slope = (slots[name][:, likelihood.parameterisation.by_location] for name in ("cut", "slope"))
        trio = np.broadcast_arrays(cut, slope[..., None], slots["mean"][:, None, None])
        located = {
            location: (location, slope, mean)
            for location, slope, mean in free[np.reshape(trio, (3, -1))].T.tolist()
            if min(location, slope) >= 0
            and (table.transform[location], table.transform[slope]) == (Transform.NONE, Transform.POSITIVE)
        }
        self._located = np.array(list(located.values()), np.int64).reshape(-1, 3)  # a fixed mean is -1

    def __call__(self, position: Floats) -> Point:
        """The by-product is x with its `Expectation`."""
        x, stretch, log_jacobian, by_position = _to_x(position, self._positive, self._odds, self._located)
        expected = self.likelihood.e_step(x)
        value, by_x = self.likelihood.objective(x, expected)
        _pull_back(position, x, stretch, self._located, by_x, by_position)
        return Point(position, value + log_jacobian, by_position, (x, expected))

    def position_of(self, x: Floats) -> Floats:
        position, value = x.copy(), np.exp(x[self._positive])
        position[self._positive] = value + np.log(-np.expm1(-value))
        position[self._odds] = _LINEAR_ODDS * np.arcsinh(x[self._odds] / _LINEAR_ODDS)
        location, slope, mean = self._located.T
        position[location] = (x[location] - (mean >= 0) * x[mean]) * np.hypot(np.exp(x[slope]), _FLATTEST)
        return position

    def features(self, point: Point) -> Floats:
        """[class, feature]"""
        features: Floats = class_features(self.likelihood.parameterisation, point.by_product[0][None])[0]
        return features

    def relabelled(self, point: Point, order: list[int]) -> Point:
        return self(self.position_of(reordered(self.likelihood.parameterisation, point.by_product[0], order)))

    def is_exchangeable(self, point: Point) -> bool:
        """Whether the order of the classes leaves the posterior as it is. Shared parameters may not."""
        parameterisation, x = self.likelihood.parameterisation, point.by_product[0]
        first, *rest = range(parameterisation.n_classes)
        # An exchange and a rotation generate every order.
        orders = [*rest[:1], first, *rest[1:]], [*rest, first]
        heights = [self.likelihood.objective(reordered(parameterisation, x, order))[0] for order in orders]
        return bool(np.allclose(heights, self.likelihood.objective(x)[0], rtol=0, atol=1e-6))


@compiled
def _to_x(
    position: Floats, positive: Ints, odds: Ints, located: Ints
) -> tuple[Floats, Floats, float, Floats]:
    """x, its derivative by its own coordinate, the log Jacobian, and its gradient but for locations."""
    x, stretch, gradient = position.copy(), np.ones(len(position)), np.zeros(len(position))
    log_jacobian = 0.0
    for k in positive:
        value, rise = np.logaddexp(0.0, position[k]), 1 / (1 + np.exp(-position[k]))
        x[k], stretch[k], gradient[k] = np.log(value), rise / value, 1 - rise - rise / value
        log_jacobian += np.log(stretch[k])
    for k in odds:
        angle = position[k] / _LINEAR_ODDS
        x[k], stretch[k] = _LINEAR_ODDS * np.sinh(angle), np.cosh(angle)
        gradient[k] = np.tanh(angle) / _LINEAR_ODDS
        log_jacobian += np.log(stretch[k])
    for row in range(len(located)):
        k, slope, mean = located[row, 0], located[row, 1], located[row, 2]
        stretch[k] = 1 / np.sqrt(np.exp(2 * x[slope]) + _FLATTEST**2)
        x[k] = position[k] * stretch[k] + (x[mean] if mean >= 0 else 0.0)
        log_jacobian += np.log(stretch[k])
    return x, stretch, log_jacobian, gradient


@compiled
def _pull_back(
    position: Floats, x: Floats, stretch: Floats, located: Ints, by_x: Floats, by_position: Floats
) -> None:
    for row in range(len(located)):
        k, slope, mean = located[row, 0], located[row, 1], located[row, 2]
        by_x[slope] -= (by_x[k] * position[k] * stretch[k] + 1) * (1 - (_FLATTEST * stretch[k]) ** 2)
        if mean >= 0:
            by_x[mean] += by_x[k]
    for k in range(len(x)):
        by_position[k] += by_x[k] * stretch[k]
