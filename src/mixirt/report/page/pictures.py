"""The sections that are mostly figures."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from mixirt.report.figures import by_item, trait
from mixirt.report.item_curves import ItemCurves
from mixirt.report.page.blocks import Block, Figure, Fold, Gallery, Row, Table, Text, number
from mixirt.report.page.estimates import LONG, MOST_COLUMNS
from mixirt.report.page.rendering import figure
from mixirt.report.result_view import ResultView
from mixirt.results.fitted import Fitted

_SOME_ITEMS = 10
_SCATTER = "Each point is an item's value. Points on the line agree, and the farthest from it are named."


def density(view: ResultView) -> Figure:
    parameterisation = view.parameterisation
    model, several, is_shaped = (
        parameterisation.model,
        parameterisation.n_classes > 1,
        parameterisation.density.size > 0,
    )
    varies = several or is_shaped
    caption = _those_that_apply(
        {
            "The model takes the trait to be normal.": not varies,
            "The curves are for people with the sample's average covariates.": model.trait_on,
            f"Each curve's area is its {view.class_word}'s share of the people on the trait.": several,
            "Shading is a pointwise 95% band, given those shares.": several,
            "Shading is a pointwise 95% band.": is_shaped and not several,
            "The dashed grey normal has the same mean and SD.": varies and view.has_one_scale,
            "Each class has its own scale, so their places cannot be compared.": not view.has_one_scale,
            "The bar on top divides all the people.": len(view.record.shares) > 1,
            "The zero class gives only the lowest answers, and is not on the trait.": model.zero_inflated,
            "The ceiling class gives only the highest answers.": model.ceiling_inflated,
        }
    )
    return figure("The fitted trait", caption, trait.density, view)


def sum_scores(shown: Sequence[tuple[ResultView, pd.DataFrame]]) -> Figure:
    view, table = shown[-1]
    width = trait.bar_width(table)
    caption = _those_that_apply(
        {
            "Bars are the data, and lines are what a model expects. Each item counts from 0.": True,
            "A person's sum is over the items that they answered.": view.answered.min() < 1 - 1e-9,
            f"Each bar holds {width} scores.": width > 1,
            "Shading holds 95% of simulated data sets.": width == 1 and "lower" in table,
        }
    )
    return figure("Observed and expected sum scores", caption, trait.sum_scores, shown)


def item_curves(view: ResultView) -> Iterator[Block]:
    """A long test shows a few items, and folds the rest away."""
    curves, record = ItemCurves(view), view.record
    panels = [curves.panel(item) for item in range(len(view.item_names))]
    keys = {tuple(curve.label for curve in panel.curves) for panel in panels}
    key = max(keys, key=len)
    if len(keys) > 1:
        key = tuple(f"{k + 1} or more above the lowest answer" for k in range(len(key)))
    if view.parameterisation.has_step.shape[1] == 1:
        title = "The chance of the higher answer along the trait"
    elif view.parameterisation.n_classes > 1:
        title = "The mean answer along the trait, counted from 0"
    else:
        title = "The chance of each answer or a higher one along the trait"
    caption = _those_that_apply(
        {
            "Points are the data, each person spread over the trait by their posterior.": record.has_sample,
            "That draws them toward the curves, so any visible gap is worth a look.": record.has_sample,
            "A saved result holds no answers, so there are no observed points.": not record.has_sample,
            "Curves are averaged over the second factor.": record.model.second_factor,
        }
    )
    gallery = Gallery(title, caption, panels, view.labels, key)
    if len(panels) <= LONG:
        yield gallery
        return
    some, which = panels[:_SOME_ITEMS], f"These are the first {_SOME_ITEMS} items."
    if record.has_sample and isinstance(record, Fitted):
        some = [panels[k] for k in view.checks.items["rmsd"].nlargest(_SOME_ITEMS).index]
        which = f"These are the {_SOME_ITEMS} items that stray most from their curves, by RMSD."
    yield replace(gallery, caption=f"{which} {caption}", panels=some)
    yield Fold(f"The curves of all {len(panels)} items", [replace(gallery, caption="Every item.")])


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
    mixed = f"What each {word} answers on average, which reflects both its trait and its item curves."
    means = figure(f"Mean answers by {word}", mixed, by_item.mean_answers, view)
    if not view.items_differ:
        return Row([means, Text(f"The model gives every {word} the same item parameters.")])
    return Row([figure(f"Item locations by {word}", reading, by_item.profiles, view), means])


def parameters(views: Sequence[ResultView]) -> Iterator[Block]:
    chosen = views[-1]
    if len(views) > 1:
        yield Text(_scales(chosen))
    kind = "confidence" if isinstance(chosen.record, Fitted) else "posterior"
    bars = f"Bars are 95% {kind} intervals."
    steps = "A line joins each item's thresholds." if chosen.parameterisation.has_step.shape[1] > 1 else bars
    if not by_item.has_rows(views):
        bars = steps = _SCATTER if len(views) > 1 or chosen.parameterisation.n_classes > 1 else bars
    figures = [
        figure(
            "Severities",
            f"How much of the trait an answer takes. {steps}",
            by_item.severities,
            views,
        )
    ]
    if (chosen.items.loc[chosen.items["parameter"] == "discrimination", "se"] != 0).any():
        caption = f"How sharply an item tells people apart. {bars}"
        figures.insert(0, figure("Discriminations", caption, by_item.discriminations, views))
    yield Row(figures)


def _scales(chosen: ResultView) -> str:
    everyone = "each group" if chosen.parameterisation.groups else "everyone"
    text = f"The normal model has the same kind of items, but takes {everyone} to come from one normal bell."
    text += " It is shown at its posterior mode." * (not isinstance(chosen.record, Fitted))
    if chosen.record.model.classes > 1:
        who = chosen.class_name(1) if chosen.has_one_scale else "each class"
    elif chosen.parameterisation.n_special and not chosen.parameterisation.groups:
        who = "the people who have a place on the trait"
    else:
        return text
    return f"{text} Its scale is set by everyone, and the other model's by {who}."


def information(views: Sequence[ResultView]) -> Row:
    chosen = views[-1]
    caption = "The higher the curve, the more precisely the items measure there."
    if trait.is_sparse(chosen):
        caption += (
            f" People answered {chosen.answered.sum():.0f} of the {len(chosen.answered)} items on average, "
            "so each item counts by the share who answered it."
        )
    step = np.ceil(np.ptp(chosen.theta) / 9)
    theta = step * np.arange(np.ceil(chosen.theta[0] / step), chosen.theta[-1] / step)
    errors = 1 / np.sqrt(trait.usual_information(chosen, theta)[: MOST_COLUMNS - 2] + 1e-12)
    names = [chosen.class_name(k + 1) for k in range(len(errors))] if len(errors) > 1 else ["Standard error"]
    table = Table(
        "Standard error of measurement",
        ["Trait (θ)", *names],
        [
            [number(at, 0), *(number(se) if se < 100 else "> 100" for se in row)]
            for at, row in zip(theta, errors.T, strict=True)
        ],
        "One over the square root of the information.",
    )
    return Row([figure("Test information", caption, trait.information, views), table])
