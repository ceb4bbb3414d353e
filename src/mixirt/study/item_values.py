"""Item parameters that a spec spaces evenly or draws."""

from typing import Any

import numpy as np

from mixirt.arrays import Floats
from mixirt.errors import ModelError
from mixirt.study.seeds import stream
from mixirt.study.spec import DataSpec
from mixirt.study.traits import parse_trait

_BY_ITEM = ("difficulty", "thresholds", "discrimination", "discrimination_2", "guessing")


def with_item_values(spec: DataSpec, seed: int) -> dict[str, Any]:
    """As `simulate` takes them. A text stands for every item's value, a list of texts has one per class."""
    params = dict(spec.params)
    for kind in _BY_ITEM:
        given = params.get(kind)
        if isinstance(given, str):
            params[kind] = _values(given, kind, spec, stream(seed, kind, 0)).tolist()
        elif isinstance(given, list) and given and all(isinstance(text, str) for text in given):
            params[kind] = [
                _values(text, kind, spec, stream(seed, kind, c)).tolist() for c, text in enumerate(given)
            ]
        elif spec.items and kind in _BY_ITEM[:2] and given is not None and _count(given, kind) != spec.items:
            raise ModelError(f"items is {spec.items}, but {kind} does not hold that many. Remove items.")
    return params


def _count(given: Any, kind: str) -> int:
    """How many items some written locations are for."""
    lengths = []
    while isinstance(given, list) and given:
        lengths.append(len(given))
        given = given[0]
    return ([0, 0, *lengths])[-2 if kind == "thresholds" else -1]


def _values(text: str, kind: str, spec: DataSpec, rng: np.random.Generator) -> Floats:
    if spec.items is None:
        raise ModelError(f"{kind} = {text!r} needs the test's length. Add items = 10, say.")
    if kind != "thresholds":
        return (
            _spaced(text, spec.items) if text.startswith("even") else parse_trait(text).draw(spec.items, rng)
        )
    if spec.categories is None:
        raise ModelError(f"thresholds = {text!r} needs the number of answers. Add categories = 4, say.")
    steps = spec.categories - 1
    if text.startswith("even"):
        return np.sort(_spaced(text, spec.items * steps).reshape(steps, -1).T)
    return np.sort(parse_trait(text).draw(spec.items * steps, rng).reshape(-1, steps))


def _spaced(text: str, count: int) -> Floats:
    try:
        first, last = map(float, text.removeprefix("even:").split(","))
    except ValueError:
        raise ModelError(f"{text!r} must be written 'even:FIRST,LAST'.") from None
    return np.linspace(first, last, count)
