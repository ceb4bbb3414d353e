"""What a page and a notebook open with: the headline, the verdict and the problems."""

from collections.abc import Iterator, Sequence

from mixirt.analysis.differences import is_response_style
from mixirt.analysis.verdict import Findings
from mixirt.bayes.draws import Draws
from mixirt.bayes.problems import unsettled
from mixirt.errors import listing
from mixirt.report import tables
from mixirt.report.page.blocks import Block, Facts, Heading, Notes, Text, counted, number, percent
from mixirt.report.result_view import ResultView
from mixirt.results.fitted import Fitted

_NUMBERS = dict(enumerate(["Two", "Three", "Four", "Five", "Six", "Seven", "Eight", "Nine"], start=2))

Tiles = Sequence[tuple[str, str]]


def headline(findings: Findings) -> str:
    verdict = findings.verdict
    if verdict.finding == "undecided":
        return "Undecided: latent classes, or a difference in degree"
    present = {
        "a zero class": verdict.zero_inflated,
        "a ceiling class": findings.fits[findings.best].model.ceiling_inflated,
        "a non-normal trait": verdict.non_normal,
        "a response style": verdict.style,
        "careless answers": verdict.careless,
        "speeded answers": verdict.speeded,
    }
    parts = [part for part, has in present.items() if has]
    if verdict.finding == "second dimension":
        return f"{_NUMBERS.get(verdict.factors, verdict.factors)} factors, not latent classes"
    if verdict.finding == "latent classes":
        classes = f"{_NUMBERS.get(verdict.classes, verdict.classes)} latent classes"
        if findings.differences is not None and is_response_style(findings.differences):
            classes += " that differ mainly in response style"
        return f"{classes}, with {listing(parts)}" if parts else classes
    return f"One population, with {listing(parts) or 'a normal trait'}"


def about(view: ResultView) -> str:
    record = view.record
    files = [path.name for path in record.sample.data.paths[:1]] if record.has_sample else []
    return " · ".join([*files, counted(record.n, "person", "people"), f"{len(view.item_names)} items"])


def verdict_blocks(findings: Findings, view: ResultView, more: Tiles = ()) -> Iterator[Block]:
    first, *rest = findings.verdict.paragraphs
    yield Text(first, "lead")
    yield Facts([("Chosen model", findings.best), *_population(view), *more], large=True)
    yield Notes([("", paragraph) for paragraph in rest])


def fit_blocks(fitted: Fitted, view: ResultView, more: Tiles = ()) -> Iterator[Block]:
    if not fitted.solution.converged:
        state = "The fit did not converge, so do not rely on these estimates."
    elif any(problem.is_degenerate for problem in fitted.problems):
        state = (
            "The fit converged, but to a degenerate solution: read the problems before using its estimates."
        )
    elif fitted.problems:
        state = "The fit converged."
    else:
        state = "The fit converged, and no problem was found in its estimates."
    yield Text(state, "lead")
    name, criterion = (
        ("Design AIC", fitted.design_aic) if fitted.has_design else ("BIC", fitted.criteria["bic"])
    )
    size = [("Log-likelihood", number(fitted.loglik, 1)), (name, number(criterion, 1))]
    yield Facts([*size, *_population(view), *more], large=True)


def posterior_blocks(record: Draws, view: ResultView) -> Iterator[Block]:
    chains, draws = record.trace.loglik.shape
    state = (
        "The diagnostics are not good, so do not rely on these estimates yet."
        if unsettled(record.problems)
        else "The diagnostics are good."
    )
    yield Text(f"The posterior was sampled in {counted(chains, 'chain')} of {draws:,} draws. {state}", "lead")
    worst = record.diagnostics
    facts = [
        ("Largest R-hat", number(worst["r_hat"], 3)),
        ("Smallest effective size", number(min(worst["ess"], worst["ess_tail"]), 0)),
        ("Divergences", number(worst["divergences"], 0)),
    ]
    yield Facts([*facts, *_population(view)], large=True)


def _population(view: ResultView) -> Iterator[tuple[str, str]]:
    shares, parameterisation = view.record.shares, view.parameterisation
    if 1 < parameterisation.n_classes <= 6 and not view.shares_note:
        name = f"{view.class_word.capitalize()} shares"
        yield name, " · ".join(percent(shares[k], 0) for k in view.class_numbers)
    yield from ((view.class_name(k), percent(shares[k])) for k in shares if k not in view.class_numbers)
    if len(patterns := tables.zero_patterns(view.estimates, parameterisation)) == 4:
        for present, share, *_ in tables.patterns_in_words(patterns, view.factors).to_numpy()[:3]:
            yield "Both factors" if present == "both" else present, percent(share)
    if len(correlations := tables.correlations(view.estimates)) == 1:
        yield "Correlation", number(correlations["estimate"].item())
    if parameterisation.density.size and not parameterisation.model.own_shapes:
        trait = view.record.estimates.query("table == 'trait' and `class` == 1").set_index("parameter")
        skewness, kurtosis = trait["estimate"][["skewness", "kurtosis"]]
        yield from [("Skewness", number(skewness)), ("Excess kurtosis", number(kurtosis))]


def warning(view: ResultView) -> Iterator[Block]:
    """Nobody should have to scroll to learn that something is wrong."""
    if kinds := list(dict.fromkeys(problem.kind for problem in view.record.problems)):
        text = f"{listing(kinds, 12)}. See “Problems” below."
        yield Notes([(counted(len(view.record.problems), "problem"), text)], warns=True)


def problem_blocks(view: ResultView) -> Iterator[Block]:
    record = view.record
    if record.problems:
        yield Notes([(problem.kind.capitalize(), problem.detail) for problem in record.problems], warns=True)
    if record.notices:
        yield Heading("Notices about the data")
        yield Notes([("", notice) for notice in record.notices])
