"""The parts that a model is assembled from. Nothing here sees data."""

from mixirt.model.params import Params
from mixirt.model.spec import Model

__all__ = ["Model", "Params"]
