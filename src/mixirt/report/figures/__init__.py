"""Matplotlib figures. Each function draws on the `ax` that it is given, or on a new one, and returns it."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
