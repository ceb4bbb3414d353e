"""Adding the user's covariates to a model whose structure was chosen without them.

Only a model with a zero class pays for `zero_on`, and a mixture pays for `class_on` and `trait_on` once a
class. So covariates with no effect would count against a real zero class or real classes.
"""

from mixirt.analysis.candidate_models import TWICE, CandidateModels, is_sound, plainer
from mixirt.model import Model
from mixirt.results.fitted import Fitted


def with_covariates(structure: Fitted, template: Model, candidates: CandidateModels) -> Fitted:
    """`structure` with those of the template's covariates for which it has a part."""
    fitted = structure
    if template.trait_on:
        fitted = candidates.fit(fitted.model.replace(trait_on=template.trait_on), [fitted], TWICE) or fitted
        # A covariate can itself make the trait bimodal, or put a group at the floor. These rivals pay alike.
        for change in plainer(fitted.model):
            simpler = candidates.changed(fitted, **change)
            if simpler and is_sound(simpler) and candidates.margin(simpler, fitted) > 0:
                fitted = simpler
    options = ["class_on"] * (fitted.model.classes > 1)
    options += [special.covariates for special in fitted.model.special_classes if special.covariates]
    model = fitted.model.replace(**{option: getattr(template, option) for option in options})
    if model != fitted.model:
        fitted = candidates.fit(model, [fitted], TWICE) or fitted
    return fitted if fitted is structure else candidates.finished(fitted)
