"""A cheap stand-in for the inverse information, which makes a gradient step about as good as an EM step."""

import numpy as np

from mixirt.arrays import Bools, Floats, Ints
from mixirt.compiled import compiled
from mixirt.likelihood.marginal import EStep, Likelihood
from mixirt.likelihood.table import Transform

_RIDGE = 0.02


def metric_at(likelihood: Likelihood, x: Floats, expected: EStep) -> Floats:
    """[block, position, position]: a block for each item, and one for each other set of parameters."""
    table = likelihood.parameterisation.table
    block, position = table.blocks
    sizes = np.bincount(block)
    information = np.zeros((len(sizes), sizes.max(), sizes.max()))
    for slots, matrices in likelihood.complete_information(expected):
        slots, matrices = np.ascontiguousarray(slots), np.ascontiguousarray(matrices)
        _add_blocks(slots, matrices, table.source, table.weight, block, position, information)
    follows = table.transform == Transform.ABOVE_PREVIOUS.value
    _restate_for_x(information, expected.stretch, follows, block, position)
    information[block, position, position] += table.prior_curvature(x)
    for which, matrix in table.quadratics:
        information[block[which[:, None]], position[which[:, None]], position[which]] += matrix
    _invert(information, sizes)
    return information


@compiled
def _add_blocks(
    slots: Ints, matrices: Floats, source: Ints, weight: Floats, block: Ints, position: Ints, blocks: Floats
) -> None:
    for case in range(len(slots)):
        for i in range(slots.shape[1]):
            for j in range(slots.shape[1]):
                row, column = source[slots[case, i]], source[slots[case, j]]
                value = matrices[case, i, j] * weight[slots[case, i]] * weight[slots[case, j]]
                if block[row] == block[column] and abs(value) < np.inf:
                    blocks[block[row], position[row], position[column]] += value


@compiled
def _restate_for_x(blocks: Floats, stretch: Floats, follows: Bools, block: Ints, position: Ints) -> None:
    """From natural values to x, as `ParameterTable.contract` does for a gradient, on both sides."""
    for k in range(len(stretch) - 1, -1, -1):
        matrix, at = blocks[block[k]], position[k]
        for other in range(len(matrix)):
            if follows[k]:
                matrix[at - 1, other] += matrix[at, other]
            matrix[at, other] *= stretch[k]
        for other in range(len(matrix)):
            if follows[k]:
                matrix[other, at - 1] += matrix[other, at]
            matrix[other, at] *= stretch[k]


@compiled
def _invert(blocks: Floats, sizes: Ints) -> None:
    """In place, by Gauss-Jordan elimination. With the ridge each is positive definite, so needs no pivots."""
    for number in range(len(blocks)):
        matrix, size = blocks[number], sizes[number]
        for k in range(size):
            matrix[k, k] += _RIDGE + 1e-8 * matrix[k, k]
        for k in range(size):
            inverse, matrix[k, k] = 1 / matrix[k, k], 1.0
            for column in range(size):
                matrix[k, column] *= inverse
            for row in range(size):
                if row != k:
                    factor, matrix[row, k] = matrix[row, k], 0.0
                    for column in range(size):
                        matrix[row, column] -= factor * matrix[k, column]
