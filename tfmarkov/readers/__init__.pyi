from .base import Reader as Reader
from .context import ReadContext as ReadContext
from .options import ReadOptions as ReadOptions
from .raw_dataset import RawColumn as RawColumn
from .raw_dataset import RawDataset as RawDataset
from .registry import READERS as READERS
from .registry import find_reader as find_reader
