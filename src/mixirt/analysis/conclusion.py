"""The verdict and the table of models, from a finished model selection."""

from itertools import pairwise

from mixirt.analysis import lrt
from mixirt.analysis.candidate_models import comparison, named
from mixirt.analysis.model_selection import ModelSelection
from mixirt.analysis.verdict import Findings, Verdict
from mixirt.analysis.wording import verdict_paragraphs
from mixirt.model import Model


def conclude(selection: ModelSelection, template: Model, bootstrap_draws: int) -> Findings:
    tests = _class_count_tests(selection, bootstrap_draws) if bootstrap_draws else []
    selection.candidates.enforce_nesting(keep=selection.cited)
    model, fits = selection.final.model, named([*selection.candidates.fits.values(), *selection.adjusted])
    name_of = {fitted.model: name for name, fitted in fits.items()}
    parts = verdict_paragraphs(selection, name_of, template, tests)
    verdict = Verdict(
        selection.finding,
        model.classes,
        zero_inflated=bool(model.zero_inflated),
        non_normal=model.density.size > 0,
        text=" ".join(parts),
        paragraphs=parts,
        factors=selection.factor_count(selection.final),
        style=model.style,
        careless=model.careless,
        speeded=model.speeded,
    )
    return Findings(
        verdict,
        comparison(fits, selection.candidates.criterion),
        fits,
        best=name_of[model],
        normal=name_of[selection.one.normal.model],
        papers=tuple(name_of[fitted.model] for fitted in selection.one.papers),
        usual_classes=selection.usual.model.classes,
        differences=selection.differences if model.classes > 1 else None,
        dependent_items=tuple(cluster.items for cluster in selection.dependent),
        bootstrap=tuple(tests),
        contest=selection.contest,
    )


def _class_count_tests(selection: ModelSelection, draws: int) -> list[lrt.LikelihoodRatio]:
    """Each number of classes against one fewer, on the chosen model's trait, up to one past the chosen."""
    candidates, best, tests = selection.candidates, selection.best, []
    chain = selection.classes.enumeration(best, min(best.model.classes + 1, selection.most))
    for smaller, larger in pairwise(chain):
        tests.append(lrt.bootstrap(smaller, larger, draws, candidates.search))
        if tests[-1].p_value > lrt.LEVEL:
            break
    return tests
