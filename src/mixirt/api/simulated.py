"""Simulated data sets."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from mixirt.api.session import DEFAULT_SEED, as_model, checked_seed
from mixirt.arguments import whole_number
from mixirt.data import Recipe, Responses, group_levels
from mixirt.data.options import are_binary_options
from mixirt.errors import DataError, ModelError, listing
from mixirt.likelihood.estimation_data import EstimationData
from mixirt.likelihood.parameterisation import Parameterisation
from mixirt.likelihood.patterns import Covariates
from mixirt.model import Model, Parameters
from mixirt.results.given_parameters import from_item_table, given_params
from mixirt.results.linking import Linking
from mixirt.results.scores import output_suffixes
from mixirt.results.simulation import People, as_asked, draw_answers, draw_people
from mixirt.streams import random_stream

MAX_PEOPLE = 50_000_000


def simulate(
    model: Model | str,
    params: Mapping[str, Any] | pd.DataFrame,
    n: int | None = None,
    seed: int | None = None,
    covariates: Any = None,
) -> Responses:
    """Answers from given parameters, with each person's trait and class in `.truth`.

    Args:
        model: A `Model`, or the name of an item family.
        params: 'difficulty' (a number per item) or 'thresholds' (a list per item), and as the model needs
            'discrimination', 'guessing', 'shares', 'zero_share', 'ceiling_share', 'mean', 'sd', 'trait' (by
            the names in `fit.trait`), 'trait_on', 'class_on' and 'zero_on' (effects by column) and 'items'
            (names). Item values may be given once or for each class. A table like `fit.items` may stand for
            them, alone or as 'items'. Only its item parameters are read: for its population and codes too,
            use `mx.calibrated(table).simulate(n)`.
        n: The number of people; by default the rows of `covariates`.
        seed: By default the random numbers depend on the other arguments, so two scales are independent.
            Calls that give the same seed share them, as the conditions of an experiment may.
        covariates: A table with a row per person, for a model with covariates or groups.

    Returns:
        `Responses`.

    Examples:
        >>> import mixirt as mx
        >>> data = mx.simulate("rasch", {"difficulty": [-1, 0, 1]}, 100)
        >>> data.n, list(data.truth)
        (100, ['theta', 'class'])
    """
    model = as_model(model)
    if not isinstance(params, Mapping | pd.DataFrame):
        raise ModelError(
            "params is a mapping such as {'difficulty': [...]}. For a fit, call fit.simulate(n)."
        )
    given = {"items": params} if isinstance(params, pd.DataFrame) else dict(params)
    if isinstance(given.get("items"), pd.DataFrame):
        given = from_item_table(given.pop("items")) | given
    groups: tuple[str, ...] = ()
    if model.groups and covariates is not None:
        people = as_people(covariates)
        groups = group_levels(people, model.groups, np.ones(len(people.frame), bool))
    return simulated(*given_params(model, given, groups), n, seed, covariates)


def simulated(
    parameterisation: Parameterisation,
    params: Parameters,
    n: int | None,
    seed: int | None,
    covariates: Any,
    linking: Linking | None = None,
) -> Responses:
    """`covariates` is a table or the estimation data to draw from. A fit's `linking` scales the truth."""
    plain_seed = checked_seed(DEFAULT_SEED if seed is None else seed)
    coding = parameterisation.schema.coding
    subjects = coding.items, parameterisation.model.name, n, parameterisation.pack(params)
    is_derived = seed is None or linking is not None  # the random numbers then depend on what is simulated
    rng = random_stream(plain_seed, *subjects) if is_derived else np.random.default_rng(plain_seed)
    frame, terms = _people(parameterisation, n, covariates, rng)
    if is_derived:
        rng = random_stream(plain_seed, *subjects, terms.columns)
    people = draw_people(parameterisation, params, terms, rng)
    recipe = parameterisation.schema.recipe
    keywords = recipe.keywords(frame)
    answers = coding.decode(as_asked(coding, draw_answers(parameterisation, params, people, rng)))
    answers = answers if coding.skip_rules else answers.astype(int)
    # Answers are written as the fitted ones were, so that the model reads them back. A key's other options
    # are unknown, so such items hold their scores, unless those would pass for options.
    order = {item: recipe.order[item] for item in coding.items if item in recipe.order}
    key = recipe.key if are_binary_options(recipe.key) else {}
    for item in coding.items:
        if item in order:
            answers[item] = words = answers[item].astype(object).map(recipe.words(item))
            if all(word.isdigit() for word in order[item]):
                answers[item] = pd.to_numeric(words)
            elif item not in recipe.lettered:
                answers[item] = pd.Categorical(words, order[item], ordered=True)
        elif key.get(item) == ("0",):
            answers[item] = 1 - answers[item]
    data = Responses(
        pd.concat([answers, frame], axis=1),
        list(coding.items),
        codes=keywords["codes"] | coding.offered,
        reverse=coding.reversed or None,
        order=order or None,
        recipe=Recipe(key=key, asked_if=coding.asked_if if coding.skip_rules else ()),
        categorical=keywords["categorical"],
    )
    data.recipe = data.recipe.model_copy(update={"lettered": recipe.lettered})
    data.truth = truth_table(linking or Linking.plain(parameterisation), params, people, linking is not None)
    return data


def truth_table(linking: Linking, params: Parameters, people: People, as_reported: bool) -> pd.DataFrame:
    """Each person's latent variables, named as their scores are, and class."""
    parameterisation, spec = linking.parameterisation, people.spec
    maps, has = linking.outputs(params, as_reported)
    values = np.einsum("rov,rv->ro", maps[spec, :, :-1], people.theta) + maps[spec, :, -1]
    values[~has[spec]] = np.nan
    truth = {f"theta{suffix}": values[:, k] for k, suffix in output_suffixes(parameterisation).items()}
    return pd.DataFrame(truth | {"class": linking.numbers[parameterisation.to_reported.argmax(axis=1)[spec]]})


def _people(
    parameterisation: Parameterisation, n: int | None, source: Any, rng: np.random.Generator
) -> tuple[pd.DataFrame, Covariates]:
    columns = parameterisation.schema.covariate_columns
    if source is None or isinstance(source, EstimationData):
        n = whole_number("n", n, 1, MAX_PEOPLE)
        if not columns:
            return pd.DataFrame(index=range(n)), Covariates.none(n)
        if source is None:
            raise ModelError(f"The model depends on {listing(columns)}. Give their values in `covariates`.")
        rows = rng.choice(len(source.rows), n, p=source.weights / source.weights.sum())
        data = source.data
    else:
        data = as_people(source)
        size = len(data.frame)
        rows = np.arange(size) if n in (None, size) else rng.choice(size, whole_number("n", n, 1, MAX_PEOPLE))
    terms = parameterisation.schema.covariates(data)[rows]
    if not terms.complete.all():
        row = data.row_label(int(rows[~terms.complete][0]))
        raise DataError(f"A covariate is missing in {row}. Fill it in, or remove the row.")
    names = [data.table.find(column, "covariate") for column in columns]
    if not isinstance(source, EstimationData | Responses):  # the user's own table comes back whole
        items = "_answer", *parameterisation.schema.coding.items
        names = [name for name in data.frame.columns if name not in items]
    return data.frame[names].iloc[rows].reset_index(drop=True), terms


def as_people(covariates: Any) -> Responses:
    """Covariates are read through `Responses`, which wants an item."""
    if isinstance(covariates, Responses):
        return covariates
    return Responses(pd.DataFrame(covariates).assign(_answer=0), ["_answer"])
