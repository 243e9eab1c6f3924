from .errors import InputError as InputError
from .errors import OdniError as OdniError

__version__: str
from .errors import OdniWarning as OdniWarning
from .network.fitting import Fit as Fit
from .network.fitting import encode as encode
from .network.fitting import fit as fit
