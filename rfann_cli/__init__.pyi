from .api.compare import compare as compare
from .api.design import estimate_yield as estimate_yield
from .api.design import optimize as optimize
from .api.explore import explore as explore
from .api.export import export as export
from .api.fit import fit as fit
from .api.import_files import import_files as import_files
from .api.info import info as info
from .api.init import init as init
from .api.load import load as load
from .api.predict import predict as predict
from .api.report import report as report
from .api.stages import generate as generate
from .api.stages import generate_shard as generate_shard
from .api.stages import run as run
from .api.stages import sample as sample
from .api.stages import scale as scale
from .api.stages import split as split
from .api.stages import test as test
from .api.stages import train as train
from .models.base import Model as Model
from .utils.errors import RfannError as RfannError
from .utils.errors import UsageError as UsageError

__version__: str
