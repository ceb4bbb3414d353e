"""Every class of a model, and the nested logits that lead to each.

Membership is decided in turn: each special class or not, and then which latent class. So a covariate's effect
on a special class is an odds ratio against everyone who is left. A known group is observed, and rules out the
other groups' classes.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from mixirt.model.classes import Choice, ClassSpec, RegularClasses, SpecialClass
from mixirt.model.classes.base import EFFECT
from mixirt.model.constraints import ConstraintBuilder
from mixirt.model.parameters import ParameterBlock, ParameterKind

SHARES = ParameterKind("shares", "dirichlet:2")
KINDS = (SHARES, EFFECT)
CLASS_CHOICE = Choice("class_logit", "class_on")


def class_specs(classes: RegularClasses, specials: Sequence[SpecialClass]) -> tuple[ClassSpec, ...]:
    """The regular classes, in their order, and then the variants of each special class."""
    specs, passed = [], dict[str, int]()
    for reported, special in enumerate(specials, start=classes.n_reported):
        for variant, has_latent in special.variants():
            variant = replace(variant, outcomes={**passed, **variant.outcomes}, reported=reported)
            specs += _in_each(classes, variant, bool(variant.lacks)) if has_latent else [variant]
        passed[special.choices[0].block] = 0
    return *_in_each(classes, ClassSpec(passed), True), *specs


def _in_each(classes: RegularClasses, spec: ClassSpec, counts_as_regular: bool) -> list[ClassSpec]:
    return [
        replace(
            spec,
            outcomes={**spec.outcomes, CLASS_CHOICE.block: owner},
            owner=owner,
            reported=reported if counts_as_regular else spec.reported,
        )
        for owner, reported in enumerate(classes.reported.tolist())
    ]


def declare_membership(
    builder: ConstraintBuilder,
    classes: RegularClasses,
    specials: Sequence[SpecialClass],
    terms: Mapping[str, Sequence[str]],
    group_terms: Sequence[str],
    fixed: Mapping[str, float],
) -> None:
    """`terms` is by option. Each group has its own class shares, and all have the same covariate effects."""
    names = terms.get("class_on", ())
    slots = builder.add(ParameterBlock("class_logit", {"class": range(len(classes)), "term": [None, *names]}))
    for c in range(1, classes.n_latent):
        for own, group in zip(slots[c :: classes.n_latent], ["", *group_terms], strict=True):
            builder.free(own[0], SHARES, f"class share{group and ' in '}{group}", owner=c)
        for position, term in enumerate(names, start=1):
            builder.free(slots[c :: classes.n_latent, position], EFFECT, f"class on {term}", owner=c)
    for special in specials:
        special.declare(builder, [*terms.get(special.covariates or "", ()), *group_terms], fixed)
