"""Each person's trait and class, with the uncertainty of the items carried along."""

import numpy as np
import pandas as pd

from mixirt.bayes.draws import Draws
from mixirt.results.linking import Linking
from mixirt.results.scores import Rows, Scorer


def scores(sampled: Draws, rows: Rows, draws: int) -> pd.DataFrame:
    """The moments of the mixture, over draws, of each draw's posterior for the person."""
    parameterisation, count = sampled.parameterisation, sampled.parameterisation.n_classes
    sums = np.zeros((3, len(rows.patterns)))  # of the trait's powers 0, 1 and 2
    membership = np.zeros((len(rows.patterns), count + parameterisation.n_special))
    for scale, x in sampled.draws(draws):
        mean, sd, probability = Scorer(scale, x, rows, sampled.quadrature.spacing).moments()
        # The trait is given that the person is in no special class, and that is likelier in some draws.
        sums += probability[:, :count].sum(axis=1) * np.array([np.ones(len(mean)), mean, mean**2 + sd**2])
        membership += probability[:, scale.full_order]
    theta, square = sums[1:] / sums[0]
    columns = {"theta": theta, "se": np.sqrt(np.maximum(square - theta**2, 0))}
    columns |= class_columns(
        Linking.unsorted(parameterisation), membership / membership.sum(axis=1, keepdims=True)
    )
    return rows.table({name: values[rows.patterns.of_row] for name, values in columns.items()})
