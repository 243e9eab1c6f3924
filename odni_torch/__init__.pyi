from .data.builtin import load_fx as load_fx
from .data.panel import read_panel as read_panel
from .data.panel import read_prices as read_prices
from .data.panel import read_returns as read_returns
from .data.returns import to_returns as to_returns
from .errors import InputError as InputError
from .errors import OdniError as OdniError
from .errors import OdniWarning as OdniWarning
from .network.fitting import Fit as Fit
from .network.fitting import encode as encode
from .network.fitting import fit as fit
from .network.inference import infer as infer
from .network.links import Links as Links
from .network.links import find_links as find_links
from .network.result import Network as Network
from .network.result import load as load
from .options.compute import ComputeOptions as ComputeOptions
from .options.infer import InferOptions as InferOptions
from .options.reading import ReadOptions as ReadOptions
from .options.simulation import SimulationOptions as SimulationOptions
from .simulation.api import plant as plant
from .simulation.api import simulate as simulate
from .simulation.batch import Simulation as Simulation
from .simulation.demo import demo_market as demo_market

__version__: str
