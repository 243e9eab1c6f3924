from .fitting import Fit as Fit
from .fitting import encode as encode
from .fitting import estimate as estimate
from .fitting import fit as fit
from .inference import infer as infer
from .links import find_links as find_links
from .pipeline import Links as Links
from .result import Network as Network
