"""The reader of Matrix Market files."""

from pathlib import Path

from tfmarkov.readers.arrays import convert_adjacency
from tfmarkov.readers.context import ReadContext
from tfmarkov.readers.graph_object import convert_graph
from tfmarkov.readers.indexing import make_id_index
from tfmarkov.readers.inputs import get_format_suffix, open_input
from tfmarkov.readers.limits import check_limit
from tfmarkov.readers.options import ReadOptions
from tfmarkov.readers.raw_dataset import RawDataset


class MatrixMarketReader:
    """Reads an adjacency matrix. The line `i j` is the edge i -> j, and ids count from 1 as in the file."""

    format_name = "matrix_market"
    suffixes = (".mtx",)
    option_names = ()

    def can_read(self, source: object) -> bool:
        return get_format_suffix(source) in self.suffixes

    def read_dataset(self, source: Path, options: ReadOptions, context: ReadContext) -> RawDataset:
        import scipy.io

        with open_input(source, ValueError):
            check_limit(max(scipy.io.mminfo(source)[:3]), "rows", source)
            matrix = scipy.io.mmread(source, spmatrix=False)
        context.record_file(source)
        dataset = convert_graph(convert_adjacency(matrix.T, options.directed), options.directed)
        dataset.ids = make_id_index([str(index + 1) for index in range(dataset.num_nodes)])
        return dataset
