"""The verdict in sentences that a researcher could put in a paper."""

from collections.abc import Mapping, Sequence

from mixirt.analysis.lrt import LikelihoodRatio
from mixirt.analysis.model_selection import ModelSelection
from mixirt.analysis.wording.classes import ClassWriter
from mixirt.analysis.wording.parts import PartsWriter
from mixirt.analysis.wording.trait import TraitWriter
from mixirt.model import Model


def verdict_paragraphs(
    selection: ModelSelection,
    names: Mapping[Model, str],
    template: Model,
    bootstrap: Sequence[LikelihoodRatio],
) -> tuple[str, ...]:
    classes, parts = ClassWriter(selection, names), PartsWriter(selection, names)
    trait = TraitWriter(selection, names)
    paragraphs = (
        parts.lead(),
        classes.evidence(),
        classes.differences(),
        classes.bootstrap(bootstrap),
        parts.factors(),
        parts.dependence(),
        parts.answering(),
        trait.zero_class(),
        trait.shape(),
        trait.usual_analysis(),
        trait.covariates(template),
        trait.caveats(),
    )
    return tuple(filter(None, map(" ".join, paragraphs)))
