"""The methods paragraph, and the record of how to repeat the work."""

from collections.abc import Iterator

from mixirt import __version__
from mixirt.analysis.verdict import Findings
from mixirt.bayes.draws import Draws
from mixirt.data.answers import span
from mixirt.errors import listing
from mixirt.likelihood.parameterisation import Parameterisation
from mixirt.report.page.blocks import Block, Facts, Heading, Text, counted, percent
from mixirt.report.page.references import DENSITIES, FAMILIES, cited_in
from mixirt.report.result_view import ResultView
from mixirt.results.fitted import Fitted

_DESIGN_ROLES = {"weight": "weight", "strata": "strata", "psu": "PSU", "subpopulation": "subpopulation"}


def methods(
    view: ResultView, findings: Findings | None, command: str | None, on_checks: str = ""
) -> Iterator[Block]:
    record = view.record
    opening = (
        f"We analysed the answers of {counted(record.n, 'person', 'people')} to {len(view.item_names)} "
        f"items with mixirt {__version__}."
    )
    paragraphs = [
        [opening, *_missing(view), *(_search(findings) if findings else ())],
        [*_model(record.parameterisation, "The chosen model" if findings else "The model"), *_scale(view)],
        [*(_maximum(record, bool(findings)) if isinstance(record, Fitted) else _sampling(record)), on_checks],
    ]
    texts = [" ".join(sentences).strip() for sentences in paragraphs]
    yield from map(Text, texts)
    yield Heading("Data and settings")
    seed = record.seed if isinstance(record, Fitted) else record.run.seed
    settings = [
        ("Model", repr(record.model)),
        ("Software", f"mixirt {__version__}"),
        ("Seed", str(seed)),
    ]
    yield Facts([*((name, value) for name, value in _data(view) if value), *settings])
    if command:
        yield Heading("Command")
        yield Text(command, "code")
    yield Heading("References")
    yield from (Text(reference, "reference") for reference in cited_in(" ".join(texts)))


def model_title(parameterisation: Parameterisation) -> str:
    """As in 'Graded response model with a zero class and a skew-normal trait'."""
    model = parameterisation.model
    parts = {
        f"{model.classes} latent classes": model.classes > 1,
        f"{len(parameterisation.groups)} known groups": parameterisation.groups,
        "a zero class": model.zero_inflated,
        "a ceiling class": model.ceiling_inflated,
        f"a {_density(parameterisation)[0]} trait": parameterisation.density.size
        or not (parameterisation.n_special or parameterisation.n_classes > 1),
        "a second factor": model.second_factor,
    }
    family = listing(name for name, _ in _families(parameterisation))
    return f"{family[0].upper()}{family[1:]} model with {listing(part for part, has in parts.items() if has)}"


def _families(parameterisation: Parameterisation) -> list[tuple[str, str]]:
    return [
        FAMILIES.get(name, (name, ""))
        for name in dict.fromkeys(item.family.name for item in parameterisation.items)
    ]


def _density(parameterisation: Parameterisation) -> tuple[str, str]:
    return DENSITIES.get(parameterisation.density.keyword, (parameterisation.density.keyword, ""))


def _bracketed(*parts: str) -> str:
    return f" ({text})" if (text := "; ".join(filter(None, parts))) else ""


def _missing(view: ResultView) -> Iterator[str]:
    if (missing := 1 - view.answered.mean()) > 1e-9:
        share = percent(missing) if missing >= 0.001 else "under 0.1%"
        yield f"Unanswered items ({share} of the cells) were treated as missing at random."


def _search(findings: Findings) -> Iterator[str]:
    models = [fitted.model for fitted in findings.fits.values()]
    most = max(model.classes for model in models)
    kinds = {
        "normal and flexible trait distributions": any(model.density.size for model in models),
        "a zero class (Wall, Park & Moustaki, 2015)": any(model.zero_inflated for model in models),
        "a ceiling class": any(model.ceiling_inflated for model in models),
        f"up to {most} latent classes with item parameters of their own (Rost, 1990)": most > 1,
        "a second factor": any(model.second_factor for model in models),
    }
    tried = listing(kind for kind, was in kinds.items() if was)
    yield (
        f"We compared {counted(len(models), 'item response model')} by BIC"
        + f", trying {tried}" * bool(tried)
        + "."
    )
    if "design_bic" in findings.table:
        yield "For BIC, the deviance and the sample size were divided by a mean design effect."
    if most > 1:
        yield (
            "A trait that is not normal can pass for latent classes (Sen, Cohen & Kim, 2016), so classes "
            "were accepted only if they beat the best one-class model by BIC, and a two-factor model by "
            "Vuong's test (Vuong, 1989)."
        )


def _model(parameterisation: Parameterisation, subject: str) -> Iterator[str]:
    model, (shape, source) = parameterisation.model, _density(parameterisation)
    families = listing(f"{name} items{_bracketed(source)}" for name, source in _families(parameterisation))
    order = model.trait if ":" in model.trait else ""
    yield f"{subject} had {families} and a {shape} trait{_bracketed(order, source)}."
    shared = f", except for {listing(model.shared, 12)}" * bool(model.shared)
    if model.classes > 1:
        yield f"Each of {model.classes} latent classes (Rost, 1990) had its own item parameters{shared}."
    if parameterisation.groups:
        alike = listing(model.shared, 12) or "all item parameters"
        yield f"The {len(parameterisation.groups)} known groups of {model.groups} shared {alike}."
    if model.zero_inflated:
        yield "A zero class gave the lowest answer to every item (Wall, Park & Moustaki, 2015)."
    if model.ceiling_inflated:
        yield "A ceiling class gave the highest answer to every item."
    if model.second_factor:
        yield "An independent normal second factor was added."
    covariates = {
        "The trait": model.trait_on,
        "Class membership": model.class_on,
        "The zero class": model.zero_on,
    }
    yield from (f"{what} was regressed on {listing(on, 20)}." for what, on in covariates.items() if on)
    if model.fixed:
        yield f"We fixed {listing(f'{name} at {value:g}' for name, value in model.fixed.items())}."
    if priors := parameterisation.constraints.priors:
        yield f"The priors were {listing((f'{prior} for {kind}' for kind, prior in priors.items()), 20)}."


def _scale(view: ResultView) -> Iterator[str]:
    parameterisation, ties, scale = (
        view.parameterisation,
        view.parameterisation.identification,
        view.parameterisation.model.scale,
    )
    several = parameterisation.n_classes > 1
    who = " in each class" if scale == "raw" else f" in {view.class_name(1)}" if several else ""
    who = who if several else " among the people who have one" * bool(parameterisation.n_special)
    fixes = {
        "mean 0": scale == "raw" or not (ties.origin_is_fixed or scale == "sum-zero"),
        "variance 1": not ties.unit_is_fixed,
    }
    if fixed := listing(name for name, holds in fixes.items() if holds):
        given = ", with the covariates at zero" * bool(parameterisation.model.trait_on)
        yield f"The trait was scaled to {fixed}{who}{given}."
    if scale == "sum-zero":
        yield "Each class's item locations were centred on 0."
    elif view.draws[0].scale.is_linked_by_medians:
        yield "The classes were put on one scale by median linking, which assumes that most items work alike."


def _maximum(fitted: Fitted, in_a_search: bool) -> Iterator[str]:
    starts, reached = fitted.solution.starts, fitted.solution.times_reached
    priors = ", times the priors," * bool(fitted.parameterisation.priors)
    yield (
        f"We maximised the marginal likelihood (Bock & Aitkin, 1981){priors} by a quasi-Newton method, over "
        f"{len(fitted.solution.quadrature)} quadrature points."
    )
    if in_a_search:
        yield "Each model was started from the solutions of the simpler or related models before it."
    if len(starts) > 1:
        yield f"Of this model's {len(starts)} starts, {reached} reached the best value."
    elif not in_a_search:
        yield "One start was used."
    if fitted.has_design:
        yield (
            "Each person's log-likelihood was weighted by their sampling weight. Standard errors came from "
            "the design-based sandwich estimator (Binder, 1983), with "
            f"{fitted.covariance.degrees_of_freedom:,.0f} degrees of freedom, and the design AIC from its "
            "trace (Lumley & Scott, 2015)."
        )
    else:
        yield "Standard errors came from the observed information and the delta method."


def _sampling(sampled: Draws) -> Iterator[str]:
    chains, draws = sampled.trace.loglik.shape
    yield (
        "With everyone's trait and class summed out, we sampled the posterior by the no-U-turn sampler "
        f"(Hoffman & Gelman, 2014): {counted(chains, 'chain')} of {draws:,} draws, after "
        f"{sampled.run.warmup:,} of warm-up."
    )
    if sampled.model.classes > 1:
        yield "Class labels were aligned across draws before anything was summarised."
    yield (
        "We judged convergence by rank-normalised R-hat and effective sample sizes (Vehtari et al., 2021). "
        "LOO and WAIC (Vehtari, Gelman & Gabry, 2017) used the marginal likelihood, and the conditional AIC "
        "and BIC the deviance given each person's trait and class (Sen, Cohen & Kim, 2016)."
    )


def _data(view: ResultView) -> Iterator[tuple[str, str]]:
    record, schema = view.record, view.parameterisation.schema
    coding, data = schema.coding, record.sample.data if record.has_sample else None
    yield "Files", listing(path.name for path in data.paths) if data else ""
    yield "People", f"{record.n:,}" + (f" used, from {len(data.frame):,} rows" if data else "")
    yield "Items", listing(coding.items, 30)
    codes = span({code for codes in coding.categories for code in codes})
    yield "Codes", codes + ", scored by a key" * bool(schema.recipe.key)
    yield "Read as missing", listing(schema.recipe.missing_listed, 12)
    yield "Reversed", listing(coding.reversed, 30)
    if data and data.design:
        roles = [f"{name}: {data.roles[role]}" for role, name in _DESIGN_ROLES.items() if role in data.roles]
        if data.design.replicates is not None:
            roles.append(f"{data.design.replicates.shape[1]} replicate weights")
        yield "Survey design", "; ".join(roles)
