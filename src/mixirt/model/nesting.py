"""Which models lie inside which."""

from collections.abc import Sequence

from mixirt.model.items import SLOPE, ItemSpec
from mixirt.model.spec import Model


def reductions(model: Model, items: Sequence[ItemSpec]) -> list[Model]:
    """The models one step smaller, first the one that lacks the part with the most maxima."""
    smaller = []
    if model.classes > 1:
        smaller.append(model.replace(classes=model.classes - 1))
    if model.own_shapes:
        smaller.append(model.replace(own_shapes=False))
    elif model.density.size:
        smaller += [model.replace(trait=density) for density in model.density.simpler() or ["normal"]]
    for special in reversed(model.special_classes):
        # A class that takes a value, such as 'each', contains its plain form.
        smaller.append(model.replace(**{special.option: model.special[special.option] is not True}))
    if model.classes > 1 and model.trait != "none" and not all(item.alike(SLOPE) for item in items):
        smaller.append(model.replace(shared=[*model.shared, SLOPE]))
    if model.classes > 1 and model.covariates:
        smaller.append(model.replace(**dict.fromkeys(model.covariates, ())))
    # Models with these are costly, so they are dropped only once nothing else is left.
    if model.specific and not smaller:
        smaller.append(model.replace(specific={}))
    elif model.style and not smaller:
        smaller.append(model.replace(style=False))
    return smaller
