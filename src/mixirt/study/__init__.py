"""Simulation studies: cross some conditions, fit models to many data sets, and summarise."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
