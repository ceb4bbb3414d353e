from .loading import shipped as shipped
from .results import Results as Results
from .results import load as load
from .running import replay as replay
from .running import run as run
