from .errors import InputError as InputError
from .errors import OdniError as OdniError

__version__: str
