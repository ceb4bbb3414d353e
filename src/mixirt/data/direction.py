"""Finding items that run against the others."""

import numpy as np

from mixirt.arrays import Floats, Ints


def opposed_items(codes: Ints, counts: Floats) -> list[int]:
    """The columns of `codes[row, item]` that clearly fall as the majority of the items rise."""
    if codes.shape[1] < 3:
        return []
    people = (codes >= 0) * counts[:, None]  # [row, item]
    answers = np.maximum(people.sum(axis=0), 1)
    scores = np.where(codes >= 0, codes - (people * codes).sum(axis=0) / answers, 0)
    scores /= np.sqrt((people * scores**2).sum(axis=0) / answers + 1e-12)

    def agreement(signs: Floats) -> Floats:
        """`[item]`: the z statistic of its correlation with the signed sum of the other items."""
        products = scores * ((scores @ signs)[:, None] - scores * signs)
        z: Floats = counts @ products / np.sqrt(counts @ products**2 + 1e-12)
        return z

    # When half the items are reversed their plain sum says nothing, so turn the worst round one by one.
    signs = np.ones(codes.shape[1])
    for _ in range(min(len(signs), 30)):
        signed = agreement(signs) * signs
        if signed.min() >= -2:
            break
        signs[signed.argmin()] *= -1
    z = agreement(signs)
    if (z < 0).sum() > (z > 0).sum():
        z = -z
    return np.flatnonzero(z < -3).tolist()
