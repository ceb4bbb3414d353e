"""What comes first on a page, and is all that a notebook shows: the headline, the verdict and the problems."""

from collections.abc import Iterator

from mixirt.analysis.verdict import Findings, Verdict
from mixirt.bayes.problems import unsettled
from mixirt.bayes.sampled import Sampled
from mixirt.errors import listing
from mixirt.estimation.fitted import Fitted
from mixirt.estimation.readout import ZERO_CLASS
from mixirt.report.page.blocks import Block, Facts, Heading, Notes, Text, counted, number, percent
from mixirt.report.portrait import Portrait


def headline(verdict: Verdict) -> str:
    if verdict.finding == "undecided":
        return "Undecided: latent classes, or a second dimension"
    if verdict.finding == "second dimension":
        return "A second dimension, not latent classes"
    parts = ["a zero class"] * verdict.zero_inflated + ["a non-normal trait"] * verdict.non_normal
    if verdict.finding == "latent classes":
        return f"{verdict.classes} latent classes" + f", with {listing(parts)}" * bool(parts)
    return f"One population, with {listing(parts) or 'a normal trait'}"


def about(portrait: Portrait) -> str:
    record = portrait.record
    files = [path.name for path in record.sample.data.paths[:1]] if record.has_sample else []
    return " · ".join([*files, counted(record.n, "person", "people"), f"{len(portrait.item_names)} items"])


def verdict_blocks(findings: Findings, portrait: Portrait) -> Iterator[Block]:
    first, *rest = findings.verdict.paragraphs
    yield Text(first, "lead")
    yield Facts([("Chosen model", findings.best), *_population(portrait)], large=True)
    yield Notes([("", paragraph) for paragraph in rest])


def fit_blocks(fitted: Fitted, portrait: Portrait) -> Iterator[Block]:
    if not fitted.solution.converged:
        state = "The fit did not converge, so do not rely on these estimates."
    elif any(problem.is_degenerate for problem in fitted.problems):
        state = (
            "The fit converged, but to a degenerate solution: read the problems before using its estimates."
        )
    else:
        state = "The fit converged" + (
            "." if fitted.problems else ", and no problem was found in its estimates."
        )
    yield Text(state, "lead")
    criterion = ("Design AIC", fitted.design_aic) if fitted.has_design else ("BIC", fitted.criteria["bic"])
    size = [("Log-likelihood", number(fitted.loglik, 1)), (criterion[0], number(criterion[1], 1))]
    yield Facts([*size, *_population(portrait)], large=True)


def posterior_blocks(sampled: Sampled, portrait: Portrait) -> Iterator[Block]:
    chains, draws = sampled.trace.loglik.shape
    state = (
        "The diagnostics are not good, so do not rely on these estimates yet."
        if unsettled(sampled.problems)
        else "The diagnostics are good."
    )
    yield Text(f"The posterior was sampled in {counted(chains, 'chain')} of {draws:,} draws. {state}", "lead")
    worst = sampled.diagnostics
    facts = [
        ("Largest R-hat", number(worst["r_hat"], 3)),
        ("Smallest effective size", number(min(worst["ess"], worst["ess_tail"]), 0)),
        ("Divergences", number(worst["divergences"], 0)),
    ]
    yield Facts([*facts, *_population(portrait)], large=True)


def _population(portrait: Portrait) -> Iterator[tuple[str, str]]:
    shares, layout = portrait.record.shares, portrait.layout
    if 1 < layout.n_classes <= 6:
        name = "Group shares" if layout.groups else "Class shares"
        yield name, " · ".join(percent(shares[k], 0) for k in portrait.class_numbers)
    for k in (ZERO_CLASS, layout.n_classes + 1):
        if k in shares:
            yield portrait.class_name(k), percent(shares[k])
    if layout.density.size and not layout.model.own_shapes:
        trait = portrait.record.estimates.query("table == 'trait' and `class` == 1").set_index("parameter")
        skewness, kurtosis = trait["estimate"][["skewness", "kurtosis"]]
        yield from [("Skewness", number(skewness)), ("Excess kurtosis", number(kurtosis))]


def warning(portrait: Portrait) -> Iterator[Block]:
    """Nobody should have to scroll to learn that something is wrong."""
    if kinds := list(dict.fromkeys(problem.kind for problem in portrait.record.problems)):
        text = f"{listing(kinds, 12).capitalize()}. See “Problems” below."
        yield Notes([(counted(len(portrait.record.problems), "problem"), text)], warns=True)


def problem_blocks(portrait: Portrait) -> Iterator[Block]:
    record = portrait.record
    if record.problems:
        yield Notes(
            [(problem.kind.capitalize(), _sentence(problem.detail)) for problem in record.problems],
            warns=True,
        )
    if record.notices:
        yield Heading("Notices about the data")
        yield Notes([("", notice) for notice in record.notices])


def _sentence(detail: str) -> str:
    """A sentence may open with an item's name, whose case must be kept."""
    first, _, rest = detail.partition(" ")
    common = ("a", "an", "the", "some", "class", "only", "no", "one", "it", "there")
    return f"{first.capitalize() if first in common else first} {rest}"
