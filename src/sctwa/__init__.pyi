from . import datasets as datasets
from . import model as model
from . import pl as pl
from . import pp as pp
from . import systems as systems
from . import tl as tl
from . import train as train
from ._anndata.reading import read as read
from .systems import System as System

__version__: str
