"""The methods paragraph, and the record of how to repeat the work."""

from collections import defaultdict
from collections.abc import Iterator

from mixirt import __version__
from mixirt.analysis.verdict import Findings
from mixirt.bayes.draws import Draws
from mixirt.data.answers import span
from mixirt.errors import listing
from mixirt.likelihood.parameterisation import Parameterisation
from mixirt.model import Model
from mixirt.model.families import Family
from mixirt.model.items import NOTHING, TRAIT_KINDS
from mixirt.report.page.blocks import Block, Facts, Heading, Text, counted, percent
from mixirt.report.page.references import DENSITIES, cited_in
from mixirt.report.result_view import ResultView
from mixirt.report.text import integration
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
    model, latent = parameterisation.model, parameterisation.latent
    is_plain = not (parameterisation.specials or parameterisation.n_classes > 1 or len(latent.factors) != 1)
    count = len(latent.factors) // (len(model.occasions) or 1)
    parts = {
        f"{count} {'exploratory' if latent.is_exploratory else 'correlated'} factors": count > 1,
        f"{len(model.occasions)} occasions": model.occasions,
        f"{model.classes} {'latent ' * bool(latent.factors)}classes": model.classes > 1,
        f"{len(parameterisation.groups)} known groups": parameterisation.groups,
        **{f"a {special.label(special.value)}": True for special in parameterisation.specials},
        f"a {_density(parameterisation)[0]} trait": parameterisation.density.size or is_plain,
        counted(len(model.specific), "specific factor"): model.specific,
        "a response style": model.style,
    }
    family = listing(family.title for family in _families(parameterisation))
    title = (
        f"{family[0].upper()}{family[1:]} model with {listing((p for p, has in parts.items() if has), 12)}"
    )
    return title.removesuffix(" with ")


def _families(parameterisation: Parameterisation) -> list[Family]:
    return list(dict.fromkeys(item.family for item in parameterisation.items))


def _density(parameterisation: Parameterisation) -> tuple[str, str]:
    return DENSITIES.get(parameterisation.density.keyword, (parameterisation.density.keyword, ""))


def bracketed(*parts: str) -> str:
    return f" ({text})" if (text := "; ".join(filter(None, parts))) else ""


def _missing(view: ResultView) -> Iterator[str]:
    for rule in view.parameterisation.schema.coding.asked_if:
        yield f"A skip rule applied, and skipped items counted as unanswered: {rule}."
    if (missing := 1 - view.answered.mean()) > 1e-9:
        share = percent(missing) if missing >= 0.001 else "under 0.1%"
        yield f"Unanswered items ({share} of the cells) were treated as missing at random."


def _search(findings: Findings) -> Iterator[str]:
    models = [fitted.model for fitted in findings.fits.values()]
    most = max(model.classes for model in models)
    kinds = {
        "normal and flexible trait distributions": any(model.density.size for model in models),
        **{f"a {s.name} class{bracketed(s.citation)}": True for m in models for s in m.special_classes},
        f"up to {most} latent classes with item parameters of their own (Rost, 1990)": most > 1,
        "further factors": any(model.factors or model.specific for model in models),
        "a continuous response style": any(model.style for model in models),
    }
    tried = listing((kind for kind, was in kinds.items() if was), 12)
    yield (
        f"We compared {counted(len(models), 'item response model')} by BIC"
        + f", trying {tried}" * bool(tried)
        + "."
    )
    if findings.fits[findings.best].model.covariates:
        yield "They were compared without the covariates, which were then added to the chosen one."
    if "design_bic" in findings.table:
        yield "For BIC, the deviance and the sample size were divided by a mean design effect."
    if most > 1:
        yield (
            "Any misfit of a model without classes can pass for latent classes (Sen, Cohen & Kim, 2016), so "
            "classes were accepted only if they improved BIC, fitted better than the best such model, and "
            "beat by Vuong's test (Vuong, 1989) a counterpart in which people lie anywhere between them."
        )


def _model(parameterisation: Parameterisation, subject: str) -> Iterator[str]:
    model, (shape, source) = parameterisation.model, _density(parameterisation)
    latent, order = parameterisation.latent, model.trait if ":" in model.trait else ""
    families = listing(f"{f.title} items{bracketed(f.citation)}" for f in _families(parameterisation))
    if len(latent.factors) > 1:
        names = "exploratory factors" if latent.is_exploratory else f"factors, {listing(latent.factors, 12)}"
        yield f"{subject} had {families} and {len(latent.factors)} correlated {names}."
        yield f"Their distribution was {shape}{bracketed(order, source)}" + (
            " in one estimated direction, and normal in the others." if parameterisation.density.size else "."
        )
    else:
        trait = f"a {shape} trait{bracketed(order, source)}" if latent.factors else "no continuous trait"
        yield f"{subject} had {families} and {trait}."
    if latent.is_exploratory:
        yield "They were rotated by the oblique quartimin criterion (Jennrich & Sampson, 1966)."
    if model.occasions:
        alike = _shared_items(model) if model.shares_over_occasions else "all item parameters"
        yield (
            f"The same items were asked at {len(model.occasions)} occasions, which shared {alike}. "
            "An item's repeats were correlated through a specific factor of their own."
        )
    if model.specific:
        yield (
            "Independent normal specific factors (Gibbons & Hedeker, 1992) were added for "
            f"{listing(model.specific, 12)}."
        )
    if model.style:
        yield "A normal response style η multiplied the gaps between each item's thresholds by exp(η)."
    yield from _classes_and_groups(parameterisation)
    for special in parameterisation.specials:
        what = f"class that {special.description}"
        if special.value == "each":
            what = "state for each factor, in which its items get the lowest answer"
        yield f"There was a {special.name} {what}{bracketed(special.citation)}."
    covariates = {
        "Each factor" if len(latent.factors) > 1 else "The trait": model.trait_on,
        "Class membership": model.class_on,
        "Each zero state" if model.zero_inflated == "each" else "The zero class": model.zero_on,
    }
    yield from (f"{what} was regressed on {listing(on, 20)}." for what, on in covariates.items() if on)
    if model.fixed:
        yield f"We fixed {listing(f'{name} at {value:g}' for name, value in model.fixed.items())}."
    if priors := parameterisation.prior.by_kind:
        yield f"The priors were {listing((f'{prior} for {kind}' for kind, prior in priors.items()), 20)}."


def _classes_and_groups(parameterisation: Parameterisation) -> Iterator[str]:
    model, has_trait = parameterisation.model, bool(parameterisation.latent.factors)
    groups = f"The {len(parameterisation.groups)} known groups of {model.groups}"
    if model.classes > 1:
        source = " (Rost, 1990)" if has_trait else ""
        shared = f", except for {named}" if (named := _named_items(model)) else ""
        yield f"Each of {model.classes} latent classes{source} had its own item parameters{shared}."
    elif parameterisation.groups:
        yield f"{groups} shared {_shared_items(model)}."
    moments = [kind.replace("sd", "SD") for kind in TRAIT_KINDS if kind in model.shared]
    if moments and has_trait and parameterisation.n_classes > 1:
        yield f"They were given the same latent {listing(moments)}."
    if parameterisation.groups and model.classes > 1:
        free = [f"{name}s" for name in ("mean", "SD") if has_trait and name not in moments]
        yield f"{groups} had their own {listing(['class shares', *free])}."


def _named_items(model: Model) -> str:
    """The entries of `shared` that are about the items."""
    return listing((entry for entry in model.shared if entry not in (*TRAIT_KINDS, NOTHING)), 12)


def _shared_items(model: Model) -> str:
    """Between known groups or occasions, which by default share them all."""
    return _named_items(model) or ("no item parameter" if NOTHING in model.shared else "all item parameters")


def _scale(view: ResultView) -> Iterator[str]:
    parameterisation, scale = view.parameterisation, view.record.model.scale
    if parameterisation.n_classes > 1:
        who = " in each class" if scale == "raw" else f" in {view.class_name(1)}"
    else:
        who = " among the people who have one" if parameterisation.specials else ""
    if parameterisation.groups and view.record.model.classes > 1:
        who += f" of group {parameterisation.groups[0]}"
    who += ", with the covariates at zero" * bool(view.record.model.trait_on and scale == "raw")
    by_constraint = defaultdict(list)
    for factor, ties in zip(view.factors, parameterisation.identifications, strict=True):
        is_centred = scale == "raw" or (ties.chosen_mean == 0 and scale != "sum-zero")
        fixes = {
            "mean 0": is_centred and ties.origin_from is None,  # a later occasion has the first one's scale
            "variance 1": ties.chosen_sd == 1 and ties.unit_from is None,
        }
        by_constraint[listing(name for name, holds in fixes.items() if holds)].append(factor)
    for fixed, factors in by_constraint.items():
        what = "The trait" if len(view.factors) == 1 else "Each factor"
        if len(by_constraint) > 1:
            what = f"Each of {listing(factors, 12)}" if factors[1:] else f"The factor {factors[0]}"
        if fixed:
            yield f"{what} was scaled to {fixed}{who}."
    if scale == "sum-zero":
        yield "Each class's item locations were centred on 0."
    elif scale != "raw" and parameterisation.standardises_classes:
        yield "The classes' means were set equal, so each class's parameters refer to its own members."
    elif view.draws[0].linking.uses_medians:
        yield "The classes were put on one scale by median linking, which assumes that most items work alike."


def _maximum(fitted: Fitted, in_a_search: bool) -> Iterator[str]:
    starts, reached = fitted.solution.starts, fitted.solution.times_reached
    priors = ", times the priors," * bool(fitted.parameterisation.prior.by_kind)
    yield f"We maximised the marginal likelihood (Bock & Aitkin, 1981){priors} by a quasi-Newton method."
    if fitted.parameterisation.n_factors:
        yield f"The latent variables were integrated out by {integration(fitted)}."
    if in_a_search:
        yield "Each model was started from the solutions of the simpler or related models before it."
    if len(starts) > 1:
        yield f"Of this model's {len(starts)} starts, {reached} reached the best value."
    elif not in_a_search:
        yield "One start was used."
    if fitted.has_design:
        if not fitted.has_sample:  # a saved fit does not say what its design was made of
            yield "Each person's log-likelihood was weighted by their sampling weight, if they had one."
        elif "weight" in fitted.sample.data.roles:
            yield "Each person's log-likelihood was weighted by their sampling weight."
        yield (
            "Standard errors came from the design-based sandwich estimator (Binder, 1983), with "
            f"{fitted.covariance.degrees_of_freedom:,.0f} degrees of freedom, and the design AIC from its "
            "trace (Lumley & Scott, 2015)."
        )
    else:
        yield "Standard errors came from the observed information and the delta method."


def _sampling(record: Draws) -> Iterator[str]:
    chains, draws = record.trace.loglik.shape
    yield (
        "With everyone's trait and class summed out, we sampled the posterior by the no-U-turn sampler "
        f"(Hoffman & Gelman, 2014): {counted(chains, 'chain')} of {draws:,} draws, after "
        f"{record.run.warmup:,} of warm-up."
    )
    if record.model.classes > 1:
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
