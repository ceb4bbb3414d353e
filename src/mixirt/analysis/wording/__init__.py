"""The verdict in sentences that a researcher could put in a paper."""

from collections.abc import Mapping, Sequence

from mixirt.analysis.lrt import LikelihoodRatio
from mixirt.analysis.model_selection import ModelSelection
from mixirt.analysis.wording.finding import FindingWriter
from mixirt.analysis.wording.trait import TraitWriter
from mixirt.model import Model


def verdict_paragraphs(
    selection: ModelSelection,
    names: Mapping[Model, str],
    template: Model,
    bootstrap: Sequence[LikelihoodRatio],
) -> tuple[str, ...]:
    found, trait = FindingWriter(selection, names), TraitWriter(selection, names)
    parts = (
        found.finding(),
        found.dependence(),
        found.bootstrap(bootstrap),
        trait.zero_class(),
        trait.shape(),
        trait.usual_analysis(),
        trait.covariates(template),
        trait.caveats(),
    )
    return tuple(filter(None, map(" ".join, parts)))
