"""The sections that are mostly figures."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import pandas as pd

from mixirt.errors import listing
from mixirt.report.figures import by_item, trait
from mixirt.report.item_curves import ItemCurves, Panel
from mixirt.report.page.blocks import Block, Figure, Fold, Gallery, Row, Table, Text, in_rows, number
from mixirt.report.page.estimates import LONG, correlation_matrices
from mixirt.report.page.rendering import figure
from mixirt.report.result_view import ResultView
from mixirt.report.tables import MOST_COLUMNS
from mixirt.results.fitted import Fitted

_SOME_ITEMS = 10
_SCATTER = "Each point is an item's value. Points on the line agree, and the farthest from it are named."


def densities(view: ResultView) -> Iterator[Figure]:
    """Several plain normal factors get none, as there would be nothing to see."""
    parameterisation, model = view.parameterisation, view.record.model
    several, is_shaped = parameterisation.n_classes > 1, parameterisation.density.size > 0
    varies = several or is_shaped
    if len(view.factors) > 1 and not varies and len(view.record.shares) == 1:
        return
    caption = _those_that_apply(
        {
            f"The model takes it to be normal{', given the covariates' * bool(model.trait_on)}.": not varies,
            "The curves are those of the whole population, whatever its covariates.": model.trait_on,
            f"Each curve's area is its {view.class_word}'s share of the people on the trait.": several,
            "Shading is a pointwise 95% band, given those shares.": several,
            "Shading is a pointwise 95% band.": is_shaped and not several,
            "The dashed grey normal has the same mean and SD.": varies and view.has_one_scale,
            "Each class has its own scale, so their places cannot be compared.": not view.has_one_scale,
            "The bar on top divides all the people.": len(view.record.shares) > 1,
            **{
                f"The {s.name} class {s.description}.": len(view.factors) == 1
                for s in parameterisation.specials
            },
        }
    )
    for d, name in enumerate(view.factors):
        title = f"The distribution of {name}" if model.has_named_factors else "The fitted trait"
        yield figure(title, "As in the figure before." if d else caption, trait.density, view, d)


def loadings(view: ResultView) -> Iterator[Block]:
    if not view.has_several_variables or view.loadings.empty:
        return
    is_rotated = view.parameterisation.latent.is_exploratory
    caption = _those_that_apply(
        {
            "They are those of a factor analysis of the continuous responses behind the answers.": True,
            "The factors are rotated by the oblique quartimin criterion.": is_rotated,
            "A blank is fixed at 0.": not is_rotated,
        }
    )
    numbers = view.loadings["class"].unique()
    titles = [f"Standardised loadings{f': {view.class_name(k)}' * (len(numbers) > 1)}" for k in numbers]
    figures = [
        figure(title, caption, by_item.loadings, view, k) for title, k in zip(titles, numbers, strict=True)
    ]
    rows = in_rows([*figures, *correlation_matrices(view)], 2 if len(view.factors) <= MOST_COLUMNS else 1)
    yield from rows if len(view.item_names) <= 2 * LONG else [Fold("The loadings of all items", rows)]


def sum_scores(shown: Sequence[tuple[ResultView, pd.DataFrame]]) -> Figure:
    view, table = shown[-1]
    width = trait.bar_width(table)
    caption = _those_that_apply(
        {
            "Bars are the data, and lines are what a model expects. Each item counts from 0.": True,
            "A nominal item's answers are ranked by their slopes.": any(
                item.factors and not item.family.has_thresholds for item in view.parameterisation.items
            ),
            "The normal model ranks them differently, so it has no line here.": (
                len(trait.scored_alike(shown)) < len(shown)
            ),
            "A person's sum is over the items that they answered.": view.answered.min() < 1 - 1e-9,
            f"Each bar holds {width} scores.": width > 1,
            "Shading holds 95% of simulated data sets.": width == 1 and "lower" in table,
        }
    )
    return figure("Observed and expected sum scores", caption, trait.sum_scores, shown)


def item_curves(view: ResultView) -> Iterator[Block]:
    """A gallery for each kind of curve and factor. A long test shows a few items, and folds the rest."""
    if not view.factors:
        return
    curves, record = ItemCurves(view), view.record
    panels = [curves.panels(item) for item in range(len(view.item_names))]
    is_averaged = len(view.parameterisation.latent.names) > 1
    caption = _those_that_apply(
        {
            "Points are the data, each person spread over the trait by their posterior.": record.has_sample,
            "That draws them toward the curves, so any visible gap is worth a look.": record.has_sample,
            "A saved result holds no answers, so there are no observed points.": not record.has_sample,
            "Curves are averaged over any other latent variable.": is_averaged,
        }
    )
    if len(panels) <= LONG:
        yield from _galleries(view, panels, caption)
        return
    some, which = panels[:_SOME_ITEMS], f"These are the first {_SOME_ITEMS} items."
    if record.has_sample and isinstance(record, Fitted) and view.checks.items["rmsd"].count():
        some = [panels[k] for k in view.checks.items["rmsd"].nlargest(_SOME_ITEMS).index]
        which = f"These are the {_SOME_ITEMS} items that stray most from their curves, by RMSD."
    yield from _galleries(view, some, f"{which} {caption}")
    yield Fold(f"The curves of all {len(panels)} items", list(_galleries(view, panels, "Every item.")))


def _galleries(view: ResultView, of_items: Sequence[list[Panel]], caption: str) -> Iterator[Gallery]:
    panels = [panel for own in of_items for panel in own]
    for title, axis in dict.fromkeys((panel.title, panel.axis) for panel in panels):
        own = [panel for panel in panels if (panel.title, panel.axis) == (title, axis)]
        labels = sorted({(curve.look, curve.label) for panel in own for curve in panel.curves})
        if len(key := dict(labels)) < len(labels):  # the items' codes differ
            is_ordered = view.parameterisation.items[view.position(own[0].item)].family.has_thresholds
            key = {k: f"{f'{k + 1} or more' if is_ordered else k} above the lowest answer" for k in key}
        along = axis.removesuffix(" (θ)") if view.record.model.has_named_factors else "the trait"
        yield Gallery(f"{title}, along {along}", caption, own, view.labels, key)
        caption = ""


def _those_that_apply(sentences: Mapping[str, object]) -> str:
    return " ".join(sentence for sentence, applies in sentences.items() if applies)


def profiles(view: ResultView) -> Row:
    word = view.class_word
    if not by_item.has_rows([view], joined=True):
        reading = _SCATTER
    elif view.has_one_scale:
        reading = f"Where the lines part, an item is harder for one {word} at the same level of the trait."
    else:
        reading = f"Each {word} has its own scale, so compare the profiles' shapes and not their levels."
    mixed = f"What each {word} answers on average, counted from 0."
    mixed += " That reflects both its trait and its item curves." * bool(view.factors)
    has_means, figures = by_item.has_means(view), list[Block]()
    is_compact = view.parameterisation.has_step.shape[1] > 1 and len(view.item_names) <= 2 * LONG
    if view.items_differ and by_item.has_locations(view):
        figures.append(figure(f"Item locations by {word}", reading, by_item.profiles, view))
    elif (view.items_differ and is_compact) or not has_means:
        divided = f"Each bar divides a {word} by its answer to an item."
        figures.append(figure(f"Answers by {word}", divided, by_item.answer_shares, view))
    if has_means:
        figures.append(figure(f"Mean answers by {word}", mixed, by_item.mean_answers, view))
    if not view.items_differ:
        figures.append(Text(f"The model gives every {word} the same item parameters."))
    return Row(figures)


def parameters(views: Sequence[ResultView]) -> Iterator[Block]:
    chosen = views[-1]
    if not chosen.factors or chosen.parameterisation.latent.is_exploratory:
        return
    if len(views) > 1:
        yield Text(_scales(chosen))
    kind = "confidence" if isinstance(chosen.record, Fitted) else "posterior"
    bars = f"Bars are 95% {kind} intervals."
    steps = "A line joins each item's thresholds." if chosen.parameterisation.has_step.shape[1] > 1 else bars
    if not by_item.has_rows(views):
        bars = steps = _SCATTER if len(views) > 1 or chosen.items_differ else bars
    figures, slopes = [], chosen.items[chosen.items["factor"].isin(chosen.factors)]
    if (slopes["se"] != 0).any():
        caption = f"How sharply an item tells people apart. {bars}"
        if slopes.duplicated(["class", "item"]).any():
            caption = "A line joins each item's slopes: on its factors, or of its answers against the first."
        figures.append(figure("Discriminations", caption, by_item.discriminations, views))
    if by_item.has_locations(chosen):
        caption = f"How much of the trait an answer takes. {steps}"
        figures.append(figure("Severities", caption, by_item.severities, views))
    yield Row(figures)


def _scales(chosen: ResultView) -> str:
    everyone = "each group" if chosen.parameterisation.groups else "everyone"
    text = f"The normal model has the same kind of items, but takes {everyone} to come from one normal bell."
    text += " It is shown at its posterior mode." * (not isinstance(chosen.record, Fitted))
    if chosen.record.model.classes > 1:
        who = chosen.class_name(1) if chosen.has_one_scale else "each class"
    elif chosen.parameterisation.specials and not chosen.parameterisation.groups:
        who = "the people who have a place on the trait"
    else:
        return text
    return f"{text} Its scale is set by everyone, and the other model's by {who}."


def information(views: Sequence[ResultView]) -> Iterator[Block]:
    chosen = views[-1]
    caption = "The higher the curve, the more precisely the items measure there."
    caption += " Only the factor's own items count." * (len(chosen.factors) > 1)
    caption += " It allows for the specific factors." * bool(chosen.parameterisation.latent.specific)
    if trait.is_sparse(chosen):
        caption += (
            f" People answered {chosen.answered.sum():.0f} of the {len(chosen.answered)} items on average, "
            "so each item counts by the share who answered it."
        )
    rows = [_information(views, d, caption) for d in range(len(chosen.factors))]
    yield from rows[:2]
    if rows[2:]:
        yield Fold(f"The information about {listing(chosen.factors[2:], 12)}", rows[2:])


def _information(views: Sequence[ResultView], factor: int, caption: str) -> Row:
    chosen = views[-1]
    step = np.ceil(np.ptp(chosen.theta) / 9)
    theta = step * np.arange(np.ceil(chosen.theta[0] / step), chosen.theta[-1] / step)
    errors = 1 / np.sqrt(trait.usual_information(chosen, factor, theta)[: MOST_COLUMNS - 2] + 1e-12)
    names = [chosen.class_name(k + 1) for k in range(len(errors))] if len(errors) > 1 else ["Standard error"]
    table = Table(
        "Standard error of measurement",
        [chosen.axis_title(factor), *names],
        [
            [number(at, 0), *(number(se) if se < 100 else "> 100" for se in row)]
            for at, row in zip(theta, errors.T, strict=True)
        ],
        "One over the square root of the information.",
    )
    return Row([figure("Test information", caption, trait.information, views, factor), table])
