"""What a `Fit` offers to those who use its items: score tables, information, short forms and crosswalks."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from mixirt.api.result import Result
from mixirt.api.session import give_notices, one_blas_thread
from mixirt.arguments import Names, one_of, whole_number
from mixirt.arrays import Floats
from mixirt.errors import ModelError, listing
from mixirt.report import figures, text
from mixirt.results.fitted import Fitted
from mixirt.results.information import Information
from mixirt.scoring import short_forms
from mixirt.scoring.score_tables import ScoreTables
from mixirt.scoring.t_scores import pooled

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, repr=False)
class ShortForm:
    """From `fit.short_form`. Print it for a summary.

    Attributes:
        items: The names of the chosen items, in the model's order.
        loss: A row for each `measure` of the `full` set of items and of the `short` form.
        score_table: As `fit.score_table(items)`.

    Examples:
        >>> import mixirt as mx
        >>> fit = mx.fit("graded", mx.example())
        >>> form = fit.short_form(3)
        >>> len(form.items), list(form.loss)
        (3, ['measure', 'full', 'short'])
    """

    items: list[str]
    loss: pd.DataFrame
    score_table: pd.DataFrame

    def __repr__(self) -> str:
        cells = self.loss[["full", "short"]].map(lambda value: f"{value:.3f}".removesuffix(".000"), "ignore")
        table = text.aligned(self.loss.assign(**cells))
        return f"{text.paragraph(listing(self.items, len(self.items)), 'Items: ')}\n\n{table}"


class FitScoring(Result[Fitted]):
    """All of these work on a saved model too."""

    def score_table(self, items: Names | None = None) -> pd.DataFrame:
        """From the sum of some items to the trait, for someone who answers them all.

        Args:
            items: Names, ranges or patterns; by default every item.

        Returns:
            A row for each `score`, the sum with every item counted from 0: the posterior mean `theta`, its
            `se`, `t_score`, and the population's `share` with that sum. If the codes do not start at 0,
            `raw_score` is their sum. Any factors and classes get the columns that they have in `score`.
            A nominal item's answers are ranked by their slopes instead, and a notice gives their points.

        Examples:
            >>> import mixirt as mx
            >>> list(mx.fit("graded", mx.example()).score_table("interest:sleep"))
            ['score', 'theta', 'se', 't_score', 'share']
        """
        with one_blas_thread():
            return self._score_tables.table(self._summed(items))

    def crosswalk(self, source: Names, target: Names) -> pd.DataFrame:
        """From the sum score of one instrument to that of another, both among the model's items.

        Args:
            source: The items of the instrument that was given.
            target: Those of the other.

        Returns:
            For each `score` of the source: the trait as in `score_table`; the target's `equivalent` score,
            which has the same percentile, counted from the top if the two sums correlate negatively; and the
            mean and SD of what such people score there, `expected` and `expected_sd`. Columns that begin with
            `raw_` give sums of codes that do not start at 0.

        Examples:
            >>> import mixirt as mx
            >>> list(mx.fit("graded", mx.example()).crosswalk("interest:appetite", "guilt:despair"))[-3:]
            ['equivalent', 'expected', 'expected_sd']
        """
        with one_blas_thread():
            return self._score_tables.crosswalk(self._summed(source), self._summed(target))

    def _summed(self, items: Names | None) -> list[int]:
        positions = self._positions(items)
        give_notices(self._score_tables.notices(positions))
        return positions

    def information(
        self, theta: Any = None, *, items: Names | None = None, factor: str | None = None
    ) -> pd.DataFrame:
        """Each item's Fisher information. With one latent variable, their sum is the test information.

        Args:
            theta: One value or several; by default 33, over four SDs on either side of the mean.
            items: By default every item.
            factor: By default each factor, with its own items.

        Returns:
            `class, item, theta, information`, with `factor` after `item` if there are several.

        Examples:
            >>> import mixirt as mx
            >>> table = mx.calibrated({"item": ["q1"], "a": [2], "b": [0.5]}, "2pl").information(theta=0.5)
            >>> table["information"].round(3).tolist()
            [1.0]
        """
        view, draw, parts = self._view, self._score_tables.draw, []
        positions, unit = self._positions(items), np.eye(len(view.item_names))
        for d in self._factors(factor):
            points = self._usual_points(d) if theta is None else _numbers("theta", theta)
            information = Information(draw, d, points)
            for j in self._on_factor(d, positions):
                labels = pd.MultiIndex.from_product(
                    [view.class_numbers, [view.item_names[j]], [view.factors[d]], points.tolist()],
                    names=["class", "item", "factor", "theta"],
                )
                parts.append(labels.to_frame(index=False).assign(information=information.of(unit[j]).ravel()))
        if not parts:
            raise ModelError(f"None of these items is on the factor {factor!r}.")
        table = pd.concat(parts).sort_values("class", kind="stable", ignore_index=True)
        return table if len(view.factors) > 1 else table.drop(columns="factor")

    def short_form(
        self,
        length: int,
        *,
        between: Any = None,
        cutoff: float | None = None,
        on: str = "theta",
        items: Names | None = None,
        keep: Names | None = None,
        factor: str | None = None,
    ) -> ShortForm:
        """The items that measure best at a given length, and what is lost by leaving out the others.

        Args:
            length: The number of items.
            between: Two severities. The form is best over that range, rather than over the population.
            cutoff: A severity, at which the form is best. `loss` then has its sensitivity and specificity.
            on: The scale of those: 'theta', 't_score', or 'score', the sum of `items` counted from 0.
            items: Those to choose from; by default all.
            keep: Those that must be in the form.
            factor: The one to measure, with its own items. By default all count alike.

        Returns:
            A `ShortForm`, with `items`, `loss` and `score_table`.

        Examples:
            >>> import mixirt as mx
            >>> form = mx.fit("graded", mx.example()).short_form(3, cutoff=60, on="t_score", keep="mood")
            >>> len(form.items), "mood" in form.items
            (3, True)
        """
        tables = self._score_tables
        specs = self._view.parameterisation.items
        on = one_of("on", on, short_forms.SCALES)
        factors = self._factors(factor)
        pool = [j for j in self._positions(items) if set(specs[j].factors) & set(factors)]
        kept = [] if keep is None else self._positions(keep)
        if not pool or not set(kept) <= set(pool):
            raise ModelError("`items` must hold some item of the factor, and every item in `keep`.")
        length = whole_number("length", length, max(len(kept), 1), len(pool))
        by_factor = {d: on_it for d in factors if (on_it := self._on_factor(d, pool))}
        if between is not None and cutoff is not None:
            raise ModelError("Give `between` or `cutoff`, not both.")
        ends = None
        if between is not None:
            ends = np.sort(_numbers("between", between, 2))
        elif cutoff is not None:
            ends = _numbers("cutoff", cutoff, 1)
        if ends is not None and on == "score" and len(by_factor) > 1:
            raise ModelError(f"Say whose sum score is meant, as in factor={self._view.factors[0]!r}.")
        with one_blas_thread():
            aims = [short_forms.Aim.of(tables, d, on_it, ends, on) for d, on_it in by_factor.items()]
            form = short_forms.chosen_items(aims, len(specs), pool, kept, length)
            loss = short_forms.loss_table(tables, aims, form, pool)
            give_notices(tables.notices(pool))
            return ShortForm([specs[j].name for j in form], loss, tables.table(form))

    def plot_item_information(
        self,
        ax: "Axes | None" = None,
        *,
        items: Names | None = None,
        factor: str | None = None,
        of_class: int = 1,
    ) -> "Axes":
        """Each item's information about a factor. The six that tell most are named, and the rest are grey.

        Args:
            ax: The Matplotlib axes to draw on. By default a new figure is made.
            items: The items to show. By default all are shown.
            factor: The name of the factor. By default it is the first.
            of_class: The number of the latent class, or of the known group.

        Returns:
            The axes that were drawn on.

        Examples:
            >>> import mixirt as mx
            >>> mx.fit("graded", mx.example()).plot_item_information().get_ylabel()
            'Item information'
        """
        view, d = self._view, self._factors(factor)[0]
        table = self.information(view.theta, items=items, factor=view.factors[d])
        number = whole_number("of_class", of_class, 1, len(view.class_numbers))
        return figures.instrument.item_information(table[table["class"] == number], view.axis_title(d), ax)

    def plot_wright_map(
        self, ax: "Axes | None" = None, *, items: Names | None = None, factor: str | None = None
    ) -> "Axes":
        """The population's density above the items' thresholds, on one scale.

        Args:
            ax: The Matplotlib axes to draw on. By default a new figure is made.
            items: The items to show. They are put in order of severity.
            factor: The name of the factor. By default it is the first.

        Returns:
            The axes that were drawn on.

        Examples:
            >>> import mixirt as mx
            >>> mx.fit("graded", mx.example()).plot_wright_map().get_xlabel()
            'Trait (θ)'
        """
        return figures.instrument.wright_map(self._view, self._factors(factor)[0], self._positions(items), ax)

    @cached_property
    def _score_tables(self) -> ScoreTables:
        return ScoreTables(self.record)

    def _positions(self, items: Names | None) -> list[int]:
        return list(map(self._view.position, self._view.chosen(items) or self._view.item_names))

    def _on_factor(self, factor: int, positions: list[int]) -> list[int]:
        return [j for j in positions if factor in self._view.parameterisation.items[j].factors]

    def _usual_points(self, factor: int) -> Floats:
        mean, covariance = pooled(self._score_tables.draw, self.record.regular_shares)
        points: Floats = mean[factor] + np.sqrt(covariance[factor, factor]) * np.linspace(-4, 4, 33)
        return points.round(10) + 0.0  # no -0.0

    def _factors(self, name: str | None) -> list[int]:
        if not self._view.factors:
            raise ModelError("With trait='none' there is no trait for the items to measure.")
        return list(range(len(self._view.factors))) if name is None else [self._view.factor(name)]


def _numbers(option: str, value: Any, count: int | None = None) -> Floats:
    try:
        numbers = np.array(value, float).ravel()
    except (TypeError, ValueError):
        numbers = np.empty(0)
    if not (len(numbers) and np.isfinite(numbers).all() and count in (None, len(numbers))):
        wanted = {None: "numbers", 1: "one number", 2: "two numbers"}[count]
        raise ModelError(f"`{option}` takes {wanted}, not {value!r}.")
    return numbers
