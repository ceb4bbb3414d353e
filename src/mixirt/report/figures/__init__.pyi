from . import by_item as by_item
from . import comparison as comparison
from . import instrument as instrument
from . import traces as traces
from . import trait as trait
