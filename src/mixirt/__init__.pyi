from .api.fit import Fit as Fit
from .api.fitting import fit as fit
from .api.fitting import load as load
from .api.simulated import simulate as simulate
from .data import Responses as Responses
from .data import read as read
from .errors import BoundaryWarning as BoundaryWarning
from .errors import ConvergenceWarning as ConvergenceWarning
from .errors import DataError as DataError
from .errors import DataNotice as DataNotice
from .errors import EmptyClassWarning as EmptyClassWarning
from .errors import FitWarning as FitWarning
from .errors import MixirtError as MixirtError
from .errors import MixirtWarning as MixirtWarning
from .errors import ModelError as ModelError
from .errors import RunawaySlopeWarning as RunawaySlopeWarning
from .errors import SingularInformationWarning as SingularInformationWarning
from .errors import UnidentifiedWarning as UnidentifiedWarning
from .estimation.problems import Problem as Problem
from .model import Model as Model
from .model.densities import Davidian as Davidian
from .model.densities import Histogram as Histogram
from .model.densities import Mixture as Mixture
from .model.densities import Normal as Normal
from .model.densities import Ramsay as Ramsay
from .model.densities import SkewNormal as SkewNormal

__version__: str
