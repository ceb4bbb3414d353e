"""A block-diagonal stand-in for the inverse information, from the information of the complete data.

Multiplying the gradient by it is one Fisher-scoring iteration of the M-step (Titterington, 1984).
"""

import numpy as np

from mixirt.arrays import Bools, Floats, Ints
from mixirt.compiled import compiled
from mixirt.likelihood.marginal import EStep, Integrator
from mixirt.model.parameters import Transform

_RIDGE = 0.02


def preconditioner(likelihood: Integrator, e_step: EStep) -> Floats:
    """[set, position, position]: a block for each item, and one for each other set of parameters."""
    constraints, prior = likelihood.parameterisation.constraints, likelihood.parameterisation.prior
    block, position = constraints.sets
    sizes = np.bincount(block)
    information = np.zeros((len(sizes), sizes.max(), sizes.max()))
    for slots, matrices in likelihood.complete_information(e_step):
        slots, matrices = np.ascontiguousarray(slots), np.ascontiguousarray(matrices)
        _add_blocks(slots, matrices, *constraints.by_slot, block, position, information)
    follows = constraints.transform == Transform.ABOVE_PREVIOUS.value
    _restate_for_x(information, constraints.expand(e_step.x)[2], follows, block, position)
    information[block, position, position] += prior.curvature(e_step.x)
    for which, matrix in prior.quadratics:
        information[block[which[:, None]], position[which[:, None]], position[which]] += matrix
    _invert(information, sizes)
    return information


@compiled
def _add_blocks(
    slots: Ints, matrices: Floats, first: Ints, source: Ints, weight: Floats,
    block: Ints, position: Ints, blocks: Floats,
) -> None:  # fmt: skip
    for case in range(len(slots)):
        for i in range(slots.shape[1]):
            for j in range(slots.shape[1]):
                for left in range(first[slots[case, i]], first[slots[case, i] + 1]):
                    for right in range(first[slots[case, j]], first[slots[case, j] + 1]):
                        row, column = source[left], source[right]
                        value = matrices[case, i, j] * weight[left] * weight[right]
                        if block[row] == block[column] and abs(value) < np.inf:
                            blocks[block[row], position[row], position[column]] += value


@compiled
def _restate_for_x(blocks: Floats, derivative: Floats, follows: Bools, block: Ints, position: Ints) -> None:
    """From natural values to x, as `Constraints.contract` does for a gradient, on both sides."""
    for k in range(len(derivative) - 1, -1, -1):
        matrix, at = blocks[block[k]], position[k]
        for other in range(len(matrix)):
            if follows[k]:
                matrix[at - 1, other] += matrix[at, other]
            matrix[at, other] *= derivative[k]
        for other in range(len(matrix)):
            if follows[k]:
                matrix[other, at - 1] += matrix[other, at]
            matrix[other, at] *= derivative[k]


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
