"""The figures that every kind of result offers. Matplotlib is imported when one is asked for."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from mixirt.api.session import one_blas_thread
from mixirt.arguments import Names, whole_number
from mixirt.data.outputs import is_among, write_file
from mixirt.errors import MixirtError, ModelError
from mixirt.report import figures
from mixirt.report.explanations import fit_normal_counterpart
from mixirt.report.item_curves import ItemCurves
from mixirt.report.result_view import ResultView
from mixirt.results.fitted import Fitted

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from mixirt.report.page.blocks import Page


class Plotted(ABC):
    """Each `plot_` method draws on `ax`, or on a new figure, and returns the axes.

    `against` gives the models to draw beside this one: a result, a list of them, or a mapping from labels to
    them, in which this one may have a label too. By default it is the same items on a plain normal trait.
    `items` picks and orders the items to show.
    """

    @property
    @abstractmethod
    def _view(self) -> ResultView: ...

    @cached_property
    def _reference(self) -> ResultView | None:
        normal = self._normal_model()
        return ResultView(normal, "Normal model", is_reference=True) if normal else None

    def _normal_model(self) -> Fitted | None:
        with one_blas_thread():
            return fit_normal_counterpart(self._view.record)

    @abstractmethod
    def _page(self, command: str | None) -> "Page": ...

    def _sum_scores(self) -> list[tuple[ResultView, pd.DataFrame]]:
        return [(view, view.checks.sum_scores) for view in self._beside()]

    def report(
        self, path: str | PathLike[str], command: str | None = None, *, also: Any = (), force: bool = False
    ) -> None:
        """Write one self-contained HTML file, which replaces an earlier report, or with `force` any file.

        Args:
            path: The file to write.
            command: Recorded under Methods, without the names of folders.
            also: Further results to show, as in `workbook`.
            force: Overwrite a file that is not a report.

        Examples:
            >>> import mixirt as mx
            >>> from tempfile import TemporaryDirectory
            >>> with TemporaryDirectory() as folder:
            ...     mx.fit("rasch", mx.example("classes")).report(f"{folder}/report.html")
        """
        from mixirt.report import paper
        from mixirt.report.page import rendering
        from mixirt.report.page.blocks import Section
        from mixirt.report.page.command import without_folders
        from mixirt.report.page.estimates import folded

        record = self._view.record
        inputs = record.sample.data.paths if record.has_sample else ()
        target = rendering.checked_target(path, inputs)
        shown = None if command is None else without_folders(str(command), [*inputs, target])
        with one_blas_thread():
            page = self._page(shown)
            if further := [folded(table) for table in paper.of_results(also)]:
                page = replace(
                    page, sections=[Section("results", "Further results", further), *page.sections]
                )
            rendering.write(page, path, force)

    def workbook(self, path: str | PathLike[str], *, also: Any = (), force: bool = False) -> None:
        """Write an Excel workbook with a sheet for each table, rounded and laid out as journals print it.

        Args:
            path: The file to write, ending in .xlsx.
            also: One or several results of `prevalence`, `dif`, `three_step`, `wald`, `change`, `mx.compare`,
                `mx.lrt`, `mx.invariance` or `mx.analyze`.
            force: Overwrite a file that mixirt did not write, or that was edited since.

        Examples:
            >>> import mixirt as mx
            >>> fit = mx.fit("graded", mx.example())
            >>> fit.workbook("tables.xlsx", also=fit.prevalence(10, by="female", on="score"))
        """
        from mixirt.report import paper
        from mixirt.report.workbook import workbook

        record, target = self._view.record, Path(path).expanduser()
        if target.suffix.lower() != ".xlsx":
            raise MixirtError(f"A workbook's name ends in .xlsx, and {target.name!r} does not.")
        if record.has_sample and is_among(target, record.sample.data.paths):
            raise MixirtError(f"{target} holds the data, so the workbook needs another name.")
        with one_blas_thread():
            content = workbook([*paper.of_model(self._view), *paper.of_results(also)])
        write_file(target, content, force, record=True)

    def plot_density(self, ax: "Axes | None" = None, *, factor: str | None = None) -> "Axes":
        """A factor's density with its 95% band, against the normal, and the shares of all classes.

        Args:
            ax: The Matplotlib axes to draw on. By default a new figure is made.
            factor: The name of the factor. By default it is the first.

        Returns:
            The axes that were drawn on.

        Examples:
            >>> import mixirt as mx
            >>> mx.fit("rasch", mx.example("classes")).plot_density().get_xlabel()
            'Trait (θ)'
        """
        return figures.trait.density(self._view, self._view.factor(factor), ax)

    def plot_sum_scores(self, ax: "Axes | None" = None) -> "Axes":
        """Observed and expected sum scores.

        Args:
            ax: The Matplotlib axes to draw on. By default a new figure is made.

        Returns:
            The axes that were drawn on.

        Examples:
            >>> import mixirt as mx
            >>> mx.fit("graded", mx.example()).plot_sum_scores().get_xlabel()
            'Sum score'
        """
        return figures.trait.sum_scores(self._sum_scores(), ax)

    def plot_item(
        self, item: str, ax: "Axes | None" = None, *, factor: str | None = None, of_class: int | None = None
    ) -> "Axes":
        """One item's curves, with the observed answers as points. With no trait, each class's answers.

        Args:
            item: The name of the item.
            ax: The Matplotlib axes to draw on. By default a new figure is made.
            factor: The one to draw it along, averaging over the others; by default the item's main factor.
            of_class: The number of a latent class or known group, to draw its curve for each answer. By
                default an ordered item shows every class's mean answer, and a nominal item the first class.

        Returns:
            The axes that were drawn on.

        Examples:
            >>> import mixirt as mx
            >>> mx.fit("graded", mx.example()).plot_item("mood").get_ylabel()
            'mood: probability'
        """
        own, position = self._view, self._view.position(item)
        if factor is None and of_class is None and not own.factors:
            return figures.by_item.answer_shares(own, ax, [item])
        curves, along = ItemCurves(own), None if factor is None and own.factors else own.factor(factor)
        if of_class is None:
            return figures.trait.item(curves.panels(position, along)[0], ax)
        number = whole_number("of_class", of_class, 1, len(own.class_numbers))
        return figures.trait.item(curves.panel(position, along, number - 1), ax)

    def plot_loadings(
        self, ax: "Axes | None" = None, *, items: Names | None = None, of_class: int = 1
    ) -> "Axes":
        """Standardised loadings by item and factor, as in `standardised_loadings`.

        Args:
            ax: The Matplotlib axes to draw on. By default a new figure is made.
            items: The items to show, in order. By default all are shown.
            of_class: The number of the latent class, or of the known group.

        Returns:
            The axes that were drawn on.

        Examples:
            >>> import mixirt as mx
            >>> model = mx.Model("graded", factors={"body": "interest:appetite", "mind": "guilt:despair"})
            >>> [label.get_text() for label in mx.fit(model, mx.example()).plot_loadings().get_xticklabels()]
            ['body', 'mind']
        """
        own = self._view
        number = whole_number("of_class", of_class, 1, len(own.class_numbers))
        return figures.by_item.loadings(own, number, ax, own.chosen(items))

    def plot_profiles(self, ax: "Axes | None" = None, *, items: Names | None = None) -> "Axes":
        """Each class's difficulties or mean thresholds; for items with none, its share of each answer.

        Args:
            ax: The Matplotlib axes to draw on. By default a new figure is made.
            items: The items to show, in order. By default all are shown.

        Returns:
            The axes that were drawn on.

        Examples:
            >>> import mixirt as mx
            >>> mx.fit("graded", mx.example()).plot_profiles(items="mood:energy").get_xlabel()
            'Mean threshold'
        """
        return figures.by_item.profiles(self._view, ax, self._view.chosen(items))

    def plot_mean_answers(self, ax: "Axes | None" = None, *, items: Names | None = None) -> "Axes":
        """Each class's expected answer to each item, counted from 0. Special classes are left out.

        Args:
            ax: The Matplotlib axes to draw on. By default a new figure is made.
            items: The items to show, in order. By default all are shown.

        Returns:
            The axes that were drawn on.

        Examples:
            >>> import mixirt as mx
            >>> mx.fit("graded", mx.example()).plot_mean_answers().get_xlabel()
            'Mean answer'
        """
        return figures.by_item.mean_answers(self._view, ax, self._view.chosen(items))

    def plot_discriminations(
        self, ax: "Axes | None" = None, *, against: Any = None, items: Names | None = None
    ) -> "Axes":
        """The discriminations with their 95% intervals, beside those of other models.

        Args:
            ax: The Matplotlib axes to draw on. By default a new figure is made.
            against: The results to draw beside this one: one, a list, or a mapping from labels. The default
                is the same items on a normal trait.
            items: The items to show, in order. By default all are shown.

        Returns:
            The axes that were drawn on.

        Examples:
            >>> import mixirt as mx
            >>> mx.fit("graded", mx.example()).plot_discriminations().get_xlabel()
            'Discrimination'
        """
        return figures.by_item.discriminations(self._beside(against), ax, self._view.chosen(items))

    def plot_severities(
        self, ax: "Axes | None" = None, *, against: Any = None, items: Names | None = None
    ) -> "Axes":
        """The difficulties or thresholds, beside those of other models.

        Args:
            ax: The Matplotlib axes to draw on. By default a new figure is made.
            against: The results to draw beside this one: one, a list, or a mapping from labels. The default
                is the same items on a normal trait.
            items: The items to show, in order. By default all are shown.

        Returns:
            The axes that were drawn on.

        Examples:
            >>> import mixirt as mx
            >>> mx.fit("2pl", mx.example("classes")).plot_severities().get_xlabel()
            'Severity (difficulty)'
        """
        return figures.by_item.severities(self._beside(against), ax, self._view.chosen(items))

    def plot_parameters(
        self, ax: Any = None, *, against: Any = None, items: Names | None = None
    ) -> "tuple[Axes, Axes]":
        """Draw the discriminations and the severities in two panels.

        Args:
            ax: A pair of Matplotlib axes to draw on. By default a new figure is made.
            against: The results to draw beside this one: one, a list, or a mapping from labels. The default
                is the same items on a normal trait.
            items: The items to show, in order. By default all are shown.

        Returns:
            The two axes.

        Examples:
            >>> import mixirt as mx
            >>> left, right = mx.fit("graded", mx.example()).plot_parameters(items="interest:sleep")
            >>> left.get_xlabel()
            'Discrimination'
        """
        return figures.by_item.parameters(self._beside(against), ax, self._view.chosen(items))

    def plot_information(
        self, ax: "Axes | None" = None, *, against: Any = None, factor: str | None = None
    ) -> "Axes":
        """Each class's test information about a factor, by default the first, from that factor's items.

        Args:
            ax: The Matplotlib axes to draw on. By default a new figure is made.
            against: The results to draw beside this one: one, a list, or a mapping from labels. The default
                is the same items on a normal trait.
            factor: The name of the factor. By default it is the first.

        Returns:
            The axes that were drawn on.

        Examples:
            >>> import mixirt as mx
            >>> mx.fit("graded", mx.example()).plot_information().get_ylabel()
            'Test information'
        """
        return figures.trait.information(self._beside(against), self._view.factor(factor), ax)

    def _beside(self, against: Any = None) -> list[ResultView]:
        """The models of a figure, with this one last unless `against` gives it a place."""
        own = self._view
        if against is None:
            return [self._reference, own] if self._reference else [own]
        if isinstance(against, Mapping):
            others = [replace(self._other(other), name=str(label)) for label, other in against.items()]
        else:
            several = isinstance(against, Iterable) and not isinstance(against, str)
            others = [self._other(other) for other in (against if several else [against])]
        if any(set(own.item_names).isdisjoint(other.item_names) for other in others):
            raise ModelError(
                "A model in `against` has no item in common with this one. Give fits of the same items."
            )
        if any(other.record is own.record for other in others):
            return [replace(other, is_rival=other.record is not own.record) for other in others]
        name = "This model" if isinstance(against, Mapping) else own.record.model.name
        return [*others, replace(own, name=name)]

    def _other(self, other: object) -> ResultView:
        if not isinstance(other, Plotted):
            raise MixirtError(f"`against` takes results of mx.fit or mx.sample, not {type(other).__name__}.")
        record = other._view.record
        return ResultView(record, record.model.name)
