"""A cheap stand-in for the inverse information, which makes a gradient step about as good as an EM step."""

from dataclasses import dataclass

import numpy as np

from mixirt.arrays import Floats
from mixirt.likelihood.marginal import Expectation, Likelihood
from mixirt.likelihood.table import ParameterTable

_RIDGE = 0.02


@dataclass(frozen=True)
class Metric:
    """Block diagonal: a block for each item, and one for each other set of parameters."""

    table: ParameterTable
    inverse: Floats  # [block, position, position]

    @classmethod
    def at(cls, likelihood: Likelihood, x: Floats, expected: Expectation) -> "Metric":
        table = likelihood.layout.table
        block, position = table.blocks
        shape = (block.max() + 1, position.max() + 1, position.max() + 1)
        information = np.zeros(shape)
        for slots, matrices in likelihood.complete_information(expected):
            source, weight = table.source[slots], table.weight[slots]
            row, column = source[:, :, None], source[:, None, :]
            values = matrices * weight[:, :, None] * weight[:, None, :] * (block[row] == block[column])
            places = (block[row] * shape[1] + position[row]) * shape[1] + position[column]
            information += np.bincount(places.ravel(), values.ravel(), information.size).reshape(shape)
        jacobian = table.block_jacobian(expected.stretch)
        information = np.nan_to_num(jacobian.swapaxes(1, 2) @ information @ jacobian, posinf=0, neginf=0)
        information[block, position, position] += table.prior_curvature(x)
        for which, matrix in table.quadratics:
            information[block[which[:, None]], position[which[:, None]], position[which]] += matrix
        diagonal = np.einsum("bkk->bk", information)
        diagonal += _RIDGE + 1e-8 * diagonal
        return cls(table, np.linalg.inv(information))
