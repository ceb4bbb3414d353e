"""Slow likelihoods written from the textbook, which read nothing of a fit but its public tables."""

from itertools import product

import numpy as np
import pandas as pd
from scipy.integrate import cumulative_trapezoid
from scipy.optimize import fsolve
from scipy.special import expit, softmax

_LOGITS = np.linspace(-120, 120, 480_001)


def bent(logit, values):
    """The monotone family's g, as the integral of its slope: 1 in the middle and its own in four zones."""
    far_below, below, above, far_above = (
        expit(3 * np.sign(knot) * (_LOGITS - knot)) for knot in (-2.5, -1, 1, 2.5)
    )
    zones = [far_below, below - far_below, above - far_above, far_above]
    slope = 1 + sum(np.expm1(values[f"log_slope_{k + 1}"]) * zone for k, zone in enumerate(zones))
    area = cumulative_trapezoid(slope, _LOGITS, initial=0)
    return np.interp(logit, _LOGITS, area - area[len(area) // 2])


def from_logits(family, logit, values):
    """prob[category, point] from logit[step, point]."""
    ones = np.ones((1, logit.shape[1]))
    if family in ("pcm", "gpcm", "rsm", "nominal"):
        return softmax(np.vstack([0 * ones, np.cumsum(logit, axis=0)]), axis=0)
    if family == "sequential":
        above = np.cumprod(expit(logit), axis=0)
    elif family == "monotone":
        above = expit(bent(logit, values))
    else:
        assert family in ("rasch", "2pl", "3pl", "4pl", "graded", "grsm"), f"add {family}'s equation here"
        low, high = values.get("guessing", 0), values.get("upper_asymptote", 1)
        above = low + (high - low) * expit(logit)
    return -np.diff(np.vstack([ones, above, 0 * ones]), axis=0)


def item_curves(family, rows, theta):
    """prob[category, point] from one item's rows of `fit.items`, and theta[name][point]."""
    values = dict(zip(rows["parameter"], rows["estimate"], strict=True))

    def numbered(*stems):
        return np.array([value for name, value in values.items() if name.startswith(stems)])[:, None]

    def predictor(parameter):
        own = rows[rows["parameter"] == parameter]
        return sum(slope * theta[name] for name, slope in zip(own["factor"], own["estimate"], strict=True))

    if "probability_0" in values:
        return numbered("probability")
    if family == "nominal":
        logits = [predictor(f"discrimination_{k + 1}") + d for k, d in enumerate(numbered("intercept"))]
        return softmax([0 * logits[0], *logits], axis=0)
    first_slope = rows.query("parameter == 'discrimination'")["estimate"].iloc[0]
    intercepts = np.vstack([numbered("intercept"), -first_slope * numbered("difficulty", "threshold")])
    gaps = (intercepts - intercepts[0]) * np.exp(theta.get("style", 0))
    return from_logits(family, predictor("discrimination") + intercepts[0] + gaps, values)


def normal_grid(size):
    """z[variable, point] and weight[point], for independent standard normals."""
    axis = np.linspace(-5.6, 5.6, {1: 113, 2: 45, 3: 23, 4: 17}.get(size, 3))
    z = np.array(list(product(axis, repeat=size))).reshape(len(axis) ** size, size).T
    z = z[:, (z**2).sum(axis=0) < 36]
    return z, softmax(-(z**2).sum(axis=0) / 2)


def likelihood(curves, answers):
    """[row, point], from each item's prob[category, point] and answers[row, item], NaN where missing."""
    chosen = [answers[:, [j]] == np.arange(len(own)) for j, own in enumerate(curves)]
    return np.exp(np.hstack(chosen) @ np.log(np.maximum(np.vstack(curves), 1e-300)))


def _values(table, **where):
    """The estimates in the rows that match, on those of the columns that the table has."""
    for column in where.keys() & set(table):
        table = table[table[column] == where[column]]
    return table["estimate"].to_numpy()


def _latent_values(fit, frame, people, number, z):
    """theta[name][point] in one class, for people who have the same covariates and group."""
    names, model = list(fit.factors.query("parameter == 'mean'")["factor"].unique()), fit.model
    table, where = fit.factors, {"class": number}
    if model.groups and model.classes > 1:
        table, where = fit.groups, where | {"group": str(people[model.groups].iloc[0])}
    mean, sd = (_values(table, parameter=name, **where) for name in ("mean", "sd"))
    correlation = np.eye(len(names))
    for row in fit.correlations[fit.correlations["class"] == number].itertuples():
        d, e = names.index(row.factor_1), names.index(row.factor_2)
        correlation[d, e] = correlation[e, d] = row.estimate
    covariance = correlation * np.outer(sd, sd)
    if columns := list(model.trait_on):  # the tables describe the population; one person has the residual
        slopes = np.array([_values(fit.effects, on=name, **where) for name in names])
        mean = mean + slopes @ (people[columns].iloc[0] - frame[columns].mean())
        covariance -= slopes @ frame[columns].cov(ddof=0).to_numpy() @ slopes.T
    correlated = mean[:, None] + np.linalg.cholesky(covariance) @ z[: len(names)]
    return dict(zip([*names, *model.specific], [*correlated, *z[len(names) :]], strict=True))


def _onsets(fit, count):
    """The chance that guessing begins at each position: a discrete normal with the reported mean and SD."""
    position = np.arange(count // 4, count - 2) + 1
    mean, sd = (_values(fit.guessing, parameter=name)[0] for name in ("onset_mean", "onset_sd"))

    def shares(at):
        return softmax(at[0] * (position - mean) + at[1] * (position - mean) ** 2)

    found = fsolve(lambda at: shares(at) @ np.vander(position - mean, 3)[:, :2] - [sd**2, 0], [0, 0])
    return zip(position - 1, shares(found), strict=True)


def _components(fit, people, items, sizes):
    """Each as its class, share, fixed probabilities by item, and the factors it lacks (None for all)."""
    model, shares = fit.model, fit.classes.set_index("class")["share"]
    regular = list(fit.items["class"].unique())
    if model.groups and model.classes > 1:
        own = fit.groups[fit.groups["group"] == str(people[model.groups].iloc[0])]
        shares = own[own["parameter"].str.endswith("share")].set_index("class")["estimate"]
    elif model.groups:
        regular = [int(people[model.groups].iloc[0]) + 1]
        shares = pd.Series(1.0, regular)
    within, numbers = shares[regular] / shares[regular].sum(), iter(range(max(regular) + 1, 99))

    def guesses(number, first=0):
        chance = _values(fit.guessing, **{"class": number}, parameter="chance")
        answers = [[1 - chance[0], chance[0]] if size == 2 else [1 / size] * size for size in sizes]
        return dict(list(zip(items, answers, strict=True))[first:])

    lowest = {item: np.eye(size)[0] for item, size in zip(items, sizes, strict=True)}
    partial = []
    if model.careless:
        yield (number := next(numbers)), shares[number], guesses(number), None
    if model.zero_inflated:
        yield 0, shares[0], lowest, None
    if model.zero_inflated == "each":
        for _, row in fit.zero_patterns[1:-1].iterrows():
            lacks = [name for name in model.factors if row[name]]
            own = fit.items.loc[fit.items["factor"].isin(lacks), "item"]
            partial.append((row["share"], {item: lowest[item] for item in own}, lacks))
    if model.speeded:
        number = next(numbers)
        for (first, share), own in product(_onsets(fit, len(items)), regular):
            yield (number, own), shares[number] * share * within[own], guesses(number, first), []
    if model.ceiling_inflated:
        yield (number := next(numbers)), shares[number], {k: own[::-1] for k, own in lowest.items()}, None
    rest = shares[regular].sum() - sum(share for share, _, _ in partial)
    for number, (share, fixed, lacks) in product(regular, [*partial, (rest, {}, [])]):
        yield number, share * within[number], fixed, lacks


def brute_force(fit, frame, families):
    """By row: the log-likelihood, p_NUMBER for each class, and theta_NAME and se_NAME for each variable."""
    model, items, found = fit.model, list(fit.items["item"].unique()), []
    sizes = [int(frame[item].max()) + 1 for item in items]
    count = fit.factors.query("parameter == 'mean'")["factor"].nunique() + len(model.specific)
    z, weight = normal_grid(count)
    rows = dict(list(fit.items.groupby(["class", "item"])))
    columns = [*model.trait_on, *[model.groups] * bool(model.groups)]
    for _, people in frame.groupby(columns) if columns else [(None, frame)]:
        answers, sums = people[items].to_numpy(float), {}
        for numbers, share, fixed, lacks in _components(fit, people, items, sizes):
            number, owner = numbers if isinstance(numbers, tuple) else (numbers, numbers)
            theta = _latent_values(fit, frame, people, owner, z) if count and lacks is not None else {}
            curves = [
                np.outer(fixed[item], np.ones(len(weight)))
                if item in fixed
                else item_curves(families[item], rows[owner, item], theta)
                for item in items
            ]
            joint = share * likelihood(curves, answers) * weight
            terms = {"total": 0 * weight + 1, f"p_{number}": 0 * weight + 1}
            terms |= {(k, n): theta[k] ** n for k in theta if k not in lacks for n in range(3)}
            for key, values in terms.items():
                sums[key] = sums.get(key, 0) + joint @ values
        table = {key: sums[key] / sums["total"] for key in sums if str(key).startswith("p_")}
        for name in {key[0] for key in sums if isinstance(key, tuple)}:
            mean, square = (sums[name, n] / sums[name, 0] for n in (1, 2))
            table |= {f"theta_{name}": mean, f"se_{name}": np.sqrt(square - mean**2)}
        found.append(pd.DataFrame(table | {"loglik": np.log(sums["total"])}, index=people.index))
    return pd.concat(found).sort_index()
