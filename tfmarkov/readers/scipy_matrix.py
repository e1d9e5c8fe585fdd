"""The reader of SciPy sparse matrices."""

import scipy.sparse as sp

from tfmarkov.readers.arrays import convert_adjacency
from tfmarkov.readers.context import ReadContext
from tfmarkov.readers.graph_object import convert_graph
from tfmarkov.readers.options import ReadOptions
from tfmarkov.readers.raw_dataset import RawDataset


class SciPyReader:
    """Reads an adjacency matrix whose entry `[i, j]` is the edge j -> i."""

    format_name = "scipy"
    suffixes = ()
    option_names = ()

    def can_read(self, source: object) -> bool:
        return sp.issparse(source)

    def read_dataset(self, source: sp.sparray, options: ReadOptions, context: ReadContext) -> RawDataset:
        return convert_graph(convert_adjacency(source, options.directed), options.directed)
