"""From the evidence to the findings."""

from itertools import pairwise

from mixirt.analysis import lrt
from mixirt.analysis.explorer import comparison, named
from mixirt.analysis.verdict import Findings, Verdict
from mixirt.analysis.weighing import Weighing
from mixirt.analysis.wording import verdict_paragraphs
from mixirt.model import Model


def conclude(weighing: Weighing, template: Model, bootstrap_draws: int) -> Findings:
    tests = _class_count_tests(weighing, bootstrap_draws) if bootstrap_draws else []
    weighing.explorer.mend(keep=weighing.cited)
    model, fits = weighing.final.model, named([*weighing.explorer.fits.values(), *weighing.adjusted])
    name_of = {fitted.model: name for name, fitted in fits.items()}
    parts = verdict_paragraphs(weighing, name_of, template, tests)
    non_normal = model.density.size > 0
    return Findings(
        Verdict(weighing.finding, model.classes, model.zero_inflated, non_normal, " ".join(parts), parts),
        comparison(fits, weighing.explorer.criterion),
        fits,
        best=name_of[model],
        normal=name_of[weighing.one.normal.model],
        papers=tuple(name_of[fitted.model] for fitted in weighing.one.papers),
        usual_classes=weighing.usual.model.classes,
        differences=weighing.differences if model.classes > 1 else None,
        dependent_items=tuple(cluster.items for cluster in weighing.dependent),
        bootstrap=tuple(tests),
    )


def _class_count_tests(weighing: Weighing, draws: int) -> list[lrt.LikelihoodRatio]:
    """Each number of classes against one fewer, on the chosen model's trait, up to one past the chosen."""
    explorer, best, tests = weighing.explorer, weighing.best, []
    chain = weighing.classes.ladder(best, min(best.model.classes + 1, weighing.most))
    for smaller, larger in pairwise(chain):
        tests.append(lrt.bootstrap(smaller, larger, draws, explorer.search))
        if tests[-1].p_value > lrt.LEVEL:
            break
    return tests
