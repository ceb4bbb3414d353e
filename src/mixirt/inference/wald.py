"""Wald tests of linear hypotheses on reported estimates.

W = (Cb - v)' (C V C')⁻¹ (Cb - v) for estimates b with covariance V, and is chi-square on the rows of C.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import chdtrc, fdtrc

from mixirt.arrays import Floats, Ints
from mixirt.errors import ModelError, listing, suggestion
from mixirt.results.fitted import Fitted


@dataclass(frozen=True)
class Wald:
    """What `Fit.wald` returns. Print it for the test in one line.

    Attributes:
        statistic: A chi-square, or under a survey design an F.
        df: The number of restrictions that were tested.
        denominator_df: The second degrees of freedom of the F. They are infinite without a design.
        p_value: The chance of so large a statistic if the restrictions hold.

    Examples:
        >>> import mixirt as mx
        >>> test = mx.fit(mx.Model("graded", trait_on="female"), mx.example()).wald("female")
        >>> test.df, test.p_value < 0.05
        (1, True)
    """

    statistic: float
    df: int
    denominator_df: float
    p_value: float

    def __str__(self) -> str:
        by_design = self.denominator_df < np.inf
        name = f"F({self.df}, {self.denominator_df:,.0f})" if by_design else f"chi-square({self.df})"
        prefix = "Design-adjusted " if by_design else ""
        return f"{prefix}Wald {name} = {self.statistic:.2f}, p = {self.p_value:.3g}"


def joint_test(values: Floats, covariance: Floats, design_df: float = np.inf) -> Wald:
    """That `values` are all 0. NaN if their covariance is unknown or singular.

    A covariance from few PSUs is itself noisy, which the F of Korn and Graubard (1990) allows for.
    """
    df = len(values)
    denominator = design_df - df + 1
    se = np.sqrt(np.diag(covariance))
    if not (df and denominator > 0 and (se > 0).all()):
        return Wald(np.nan, df, max(denominator, 0), np.nan)
    correlation = covariance / np.outer(se, se)
    if np.linalg.eigvalsh(correlation)[0] < 1e-12:
        return Wald(np.nan, df, denominator, np.nan)
    statistic = float(values / se @ np.linalg.solve(correlation, values / se))
    if design_df == np.inf:
        return Wald(statistic, df, np.inf, float(chdtrc(df, statistic)))
    statistic *= denominator / (design_df * df)
    return Wald(statistic, df, denominator, float(fdtrc(df, denominator, statistic)))


def effects_of(fitted: Fitted, names: list[str], on: str | None) -> Ints:
    """The rows of `fitted.estimates` that hold the effects of these covariates, or of single terms."""
    table = fitted.estimates.query("table == 'effects' and parameter != 'Intercept'")
    if not names:
        raise ModelError(
            "wald needs at least one covariate's name, or some rows of a table such as fit.items."
        )
    if on is not None and len(table):
        # 'trait' stands for every factor, and 'zero' for every factor's zero state.
        parts = table["item"].str.partition("_")[0].where(table["factor"] == "", "trait")
        if not (chosen := (table["item"].str.casefold() == on.casefold()) | (parts == on.casefold())).any():
            raise ModelError(
                f"The model has no covariate effects on {on!r}. {suggestion(on, set(table['item']))}"
            )
        table = table[chosen]
    if table.empty:
        raise ModelError(
            "The model has no covariate effects. Add trait_on, "
            "class_on or zero_on, or give wald some rows of a table such as fit.items."
        )
    covariates = fitted.parameterisation.schema.covariate_columns
    columns = [column for column in covariates if table["parameter"].str.startswith(column).any()]
    terms, rows = table["parameter"].str.casefold(), []
    for name in names:
        if not (found := (terms == name.casefold()) | terms.str.startswith(f"{name.casefold()}[")).any():
            raise ModelError(f"The model has no effect of {name!r}. {suggestion(name, columns)}")
        rows += table.index[found].tolist()
    return np.array(list(dict.fromkeys(rows)))


def rows_of(fitted: Fitted, chosen: pd.DataFrame) -> Ints:
    """The rows of `fitted.estimates` behind some rows of one of the fit's public tables."""
    # A public table keeps its rows' values, which with the labels that it shows pick them out.
    estimates, names = fitted.estimates, {"share": "estimate", "term": "parameter", "on": "item"}
    shown = chosen.rename(columns=names | {"factor_1": "factor", "factor_2": "item"})
    keys = [key for key in ("estimate", "se", "parameter", "item") if key in shown]
    found = shown[keys].reset_index(drop=True).reset_index(names="place")
    rows = []
    if {"estimate", "se"} <= set(keys) and all(shown[key].dtype == float for key in keys[:2]):
        matches = found.merge(estimates[keys].reset_index(names="row"), on=keys)
        rows = matches.drop_duplicates("place")["row"].tolist()
    if not rows or len(rows) < len(chosen):
        raise ModelError(
            "wald takes one or more rows of one of this fit's tables of estimates, with all their columns, "
            "as in fit.items.query(\"parameter == 'discrimination'\")."
        )
    return np.array(rows)


def wald(fitted: Fitted, rows: Ints, contrast: Any, value: Any) -> Wald:
    """That contrast[restriction, row] @ estimates = value. Those that the model implies are dropped."""
    chosen = fitted.estimates.iloc[rows]
    contrast, value = _checked(contrast, value, len(rows))
    if (spoiled := chosen["se"].isna() & contrast.any(axis=0)).any():
        names = (" ".join(filter(None, label)) for label in chosen[spoiled][["item", "parameter"]].to_numpy())
        raise ModelError(
            f"There is no standard error for {listing(dict.fromkeys(names))}: see the fit's problems. "
            "Leave those out, or compare two fits with lrt."
        )
    se = chosen["se"].fillna(0).to_numpy()
    unit = np.abs(contrast) @ se  # so that dollars and logits are judged alike
    unit[unit == 0] = 1
    residual = (contrast @ chosen["estimate"].to_numpy() - value) / unit
    contrast = contrast * (se > 0) / unit[:, None]

    delta = fitted.delta.of(lambda *at: fitted.estimate_table.values(*at)[rows])
    # The rank is the model's, not the design's: a covariance from few PSUs is singular for its own reasons.
    variances, summaries = np.linalg.eigh(fitted.delta.summary_covariance[:, fitted.n_params :])
    varying = summaries[:, variances > 1e-10 * variances.max(initial=0)]  # shares, for one, sum to 1
    dependence = np.hstack([delta.gradient, delta.by_summary @ varying, delta.linking_error])
    sizes = np.abs(contrast) @ np.linalg.norm(dependence, axis=1)
    sizes[sizes == 0] = 1
    axes, lengths, _ = np.linalg.svd(contrast @ dependence / sizes[:, None], full_matrices=False)
    free = axes[:, lengths > 1e-6]
    if (
        not free.size
        or np.abs(residual / sizes - free @ (free.T @ (residual / sizes))).max() > 1e-4 / sizes.min()
    ):
        raise ModelError(
            "The model fixes these values or ties them together, so they cannot be tested as stated. "
            "Choose estimates that are free."
        )
    basis, design_df = free.T / sizes, fitted.covariance.degrees_of_freedom
    tested = basis @ contrast
    result = joint_test(basis @ residual, tested @ delta.covariance @ tested.T, design_df)
    if np.isnan(result.p_value):
        where = f" on the design's {design_df:,.0f} degrees of freedom" if design_df < np.inf else ""
        raise ModelError(
            f"The data cannot test {result.df} restrictions at once{where}. Test fewer, or compare two fits "
            "with lrt."
        )
    return result


def _checked(contrast: Any, value: Any, count: int) -> tuple[Floats, Floats]:
    try:
        matrix = np.array(contrast, float, ndmin=2)
        values = np.broadcast_to(np.array(value, float), len(matrix))
        if matrix.shape[1:] == (count,) and len(matrix) and np.isfinite(matrix.sum() + values.sum()):
            return matrix, values
    except (TypeError, ValueError):
        pass
    raise ModelError(
        f"contrast needs a number for each of the {count} estimates, in one row or several, and value is one "
        "number or one for each restriction."
    )
