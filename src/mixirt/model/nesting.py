"""Which models lie inside which."""

from collections.abc import Sequence

from mixirt.model.items import SLOPE, ItemSpec
from mixirt.model.spec import Model


def reductions(model: Model, items: Sequence[ItemSpec]) -> list[Model]:
    """The models one step smaller, first the one that lacks the part with the most maxima."""
    smaller = []
    if model.second_factor:
        smaller.append(model.replace(second_factor=()))
    if model.classes > 1:
        smaller.append(model.replace(classes=model.classes - 1))
    if model.own_shapes:
        smaller.append(model.replace(own_shapes=False))
    elif model.density.size:
        smaller += [model.replace(trait=density) for density in model.density.simpler() or ["normal"]]
    if model.ceiling_inflated:
        smaller.append(model.replace(ceiling_inflated=False))
    if model.zero_inflated:
        smaller.append(model.replace(zero_inflated=False))
    if model.classes > 1 and not all(item.alike(SLOPE) for item in items):
        smaller.append(model.replace(shared=[*model.shared, SLOPE]))
    if model.classes > 1 and (model.trait_on or model.class_on or model.zero_on):
        smaller.append(model.replace(trait_on=(), class_on=(), zero_on=()))
    return smaller
