"""A stand-in for the inverse information, from the information of the complete data.

Its main part P is block-diagonal, and multiplying the gradient by it is one Fisher-scoring iteration of the
M-step (Titterington, 1984). Like EM, that is slow where all the items move together as if the trait's origin
or unit had changed. So expansion parameters shift and stretch everyone's θ (Liu, Rubin & Wu, 1998). If one of
them has the information c, and u with the parameters, the inverse of the joint information adds

    v · v' / (c - u' · v),    where v = P · u.
"""

from typing import NamedTuple

import numpy as np

from mixirt.arrays import Floats, Ints
from mixirt.compiled import compiled
from mixirt.likelihood.latent_values import LatentSlots
from mixirt.likelihood.marginal import EStep, Integrator
from mixirt.model.parameters import Transform

_RIDGE = 0.02
_LEAST_INFORMATION = 10.0  # on an expansion parameter, so that a nearly empty class takes no wild steps


class Preconditioner(NamedTuple):
    blocks: Floats  # [set, position, position]: one for each item, and one for each other set of parameters
    block: Ints  # [parameter]: its set
    position: Ints  # [parameter]
    directions: Floats  # [expansion parameter, parameter]: v / √(c - u' · v)


def preconditioner(likelihood: Integrator, e_step: EStep) -> Preconditioner:
    parameterisation = likelihood.parameterisation
    constraints, prior = parameterisation.constraints, parameterisation.prior
    block, position = constraints.sets
    sizes, count = np.bincount(block), LatentSlots.of(parameterisation).n_expansions
    blocks = np.zeros((len(sizes), *[sizes.max()] * 2))
    joint, own = np.zeros((count, len(block))), np.zeros(count)  # u and c
    for slots, matrices in likelihood.complete_information(e_step):
        slots, matrices = np.ascontiguousarray(slots), np.ascontiguousarray(matrices)
        _add_blocks(slots, matrices, *constraints.by_slot, block, position, blocks, joint, own)
    derivative = constraints.expand(e_step.x)[2]
    _restate_for_x(blocks, joint, derivative, constraints.transform, block, position)
    blocks[block, position, position] += prior.curvature(e_step.x)
    for which, matrix in prior.quadratics:
        blocks[block[which[:, None]], position[which[:, None]], position[which]] += matrix
    _invert(blocks, sizes)
    return Preconditioner(blocks, block, position, _directions(blocks, block, position, joint, own))


@compiled
def dot(left: Floats, right: Floats) -> float:
    total = 0.0
    for k in range(len(left)):
        total += left[k] * right[k]
    return total


@compiled
def times(vector: Floats, blocks: Floats, block: Ints, position: Ints, directions: Floats) -> Floats:
    """The product of a `Preconditioner` and a vector."""
    by_set, product = np.zeros(blocks.shape[:2]), np.empty(len(vector))
    for k in range(len(vector)):
        by_set[block[k], position[k]] = vector[k]
    for k in range(len(vector)):
        product[k] = dot(blocks[block[k], position[k]], by_set[block[k]])
    for number in range(len(directions)):
        along = dot(directions[number], vector)
        for k in range(len(vector)):
            product[k] += along * directions[number, k]
    return product


@compiled
def _add_blocks(
    slots: Ints, matrices: Floats, first: Ints, source: Ints, weight: Floats,
    block: Ints, position: Ints, blocks: Floats, joint: Floats, own: Floats,
) -> None:  # fmt: skip
    n_slots = len(first) - 1
    for case, i, j in np.ndindex(matrices.shape):
        one, other, value = slots[case, i], slots[case, j], matrices[case, i, j]
        if not abs(value) < np.inf:
            continue
        if one >= n_slots:
            own[one - n_slots] += value * (one == other)
            continue
        for left in range(first[one], first[one + 1]):
            row = source[left]
            if other >= n_slots:
                joint[other - n_slots, row] += value * weight[left]
                continue
            for right in range(first[other], first[other + 1]):
                if block[row] == block[source[right]]:
                    blocks[block[row], position[row], position[source[right]]] += (
                        value * weight[left] * weight[right]
                    )


@compiled
def _directions(blocks: Floats, block: Ints, position: Ints, joint: Floats, own: Floats) -> Floats:
    """P leaves out what ties an item's set to others, which can make c - u' · v come out below 0."""
    directions = np.empty(joint.shape)
    for number in range(len(own)):
        v = times(joint[number], blocks, block, position, joint[:0])
        scale = 1 / np.sqrt(abs(own[number] - dot(joint[number], v)) + _LEAST_INFORMATION)
        for k in range(len(v)):
            directions[number, k] = scale * v[k]
    return directions


@compiled
def _restate_for_x(
    blocks: Floats, joint: Floats, derivative: Floats, transform: Ints, block: Ints, position: Ints
) -> None:
    """From natural values to x, as `Constraints.contract` does for a gradient, on both sides of a block."""
    for k in range(len(derivative) - 1, -1, -1):
        matrix, at, follows = blocks[block[k]], position[k], transform[k] == Transform.ABOVE_PREVIOUS
        _restate(matrix, at, follows, derivative[k])
        _restate(matrix.T, at, follows, derivative[k])
        _restate(joint, k, follows, derivative[k])


@compiled
def _restate(matrix: Floats, column: int, follows: bool, derivative: float) -> None:
    for row in range(len(matrix)):
        if follows:
            matrix[row, column - 1] += matrix[row, column]
        matrix[row, column] *= derivative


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
