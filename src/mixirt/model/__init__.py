"""The parts that a model is assembled from. Nothing here sees data."""

from mixirt.model.parameters import Parameters
from mixirt.model.spec import Model

__all__ = ["Model", "Parameters"]
