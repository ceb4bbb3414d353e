"""Item response models for populations that are not one normal bell."""

import lazy_loader

__version__ = "0.2.0"

# The public names are listed in __init__.pyi and imported on first use, so the command line starts at once.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
