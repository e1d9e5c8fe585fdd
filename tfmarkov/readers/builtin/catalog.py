"""The built-in data sets: their files, download URLs and integrity checks."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from tfmarkov.data import Graph
from tfmarkov.readers.builtin.karate import make_karate_graph
from tfmarkov.readers.builtin.planetoid import FILE_SUFFIXES, read_planetoid
from tfmarkov.readers.context import ReadContext
from tfmarkov.readers.npz import read_npz
from tfmarkov.readers.options import ReadOptions

if TYPE_CHECKING:
    from tfmarkov.readers.raw_dataset import RawDataset

PLANETOID_URL = "https://github.com/kimiyoung/planetoid/raw/master/data/"
NELL_URL = "http://www.cs.cmu.edu/~zhiliny/data/nell_data.tar.gz"
HETEROPHILOUS_URL = "https://github.com/yandex-research/heterophilous-graphs/raw/main/data/"
TRIPLES_URL = "https://raw.githubusercontent.com/villmow/datasets_knowledge_embedding/master/"


@dataclass(frozen=True)
class BuiltinDataset:
    """A data set that `load` accepts by name.

    Attributes:
        url: A directory URL that ends in "/", or the URL of a tar archive.
        file_names: The files to fetch.
        read_files: Reads the paths of `file_names`.
        digest: The SHA-256 digest of the files' concatenated checksums, which a download must match.
        counts: The expected value of some of the counts of `preprocessing.builtin.count_elements`.
    """

    url: str
    file_names: Sequence[str]
    read_files: Callable[[Sequence[Path], ReadContext], Graph | RawDataset]
    digest: str | None = None
    counts: dict[str, int] | None = None


def _define_planetoid(
    name: str, digest: str | None = None, counts: dict[str, int] | None = None, url: str = PLANETOID_URL
) -> BuiltinDataset:
    def read_files(paths: Sequence[Path], context: ReadContext) -> Graph:
        return read_planetoid(paths, add_identity_features=url == NELL_URL)

    return BuiltinDataset(
        url, [f"ind.{name}.{suffix}" for suffix in FILE_SUFFIXES], read_files, digest, counts
    )


def _define_heterophilous(name: str, digest: str) -> BuiltinDataset:
    def read_files(paths: Sequence[Path], context: ReadContext) -> Graph:
        return read_npz(paths[0], ReadOptions(numeric_labels=False), context.notes)

    return BuiltinDataset(HETEROPHILOUS_URL, [f"{name}.npz"], read_files, digest)


def _define_entities(name: str, id_column: str, label_column: str, **counts: int) -> BuiltinDataset:
    file_names = [f"{name}_stripped.nt.gz", "trainingSet.tsv", "testSet.tsv"]
    read_files = partial(_read_entities, id_column=id_column, label_column=label_column)
    return BuiltinDataset(f"https://data.dgl.ai/dataset/{name}.tgz", file_names, read_files, counts=counts)


def _define_triples(
    directory: str, digest: str | None = None, counts: dict[str, int] | None = None
) -> BuiltinDataset:
    file_names = ["train.txt", "valid.txt", "test.txt"]
    return BuiltinDataset(f"{TRIPLES_URL}{directory}/", file_names, _read_triples, digest, counts)


def _read_entities(paths: Sequence[Path], context: ReadContext, **columns: str) -> RawDataset:
    from tfmarkov.readers.raw_dataset import NodeTableSpec
    from tfmarkov.readers.rdf.reader import RdfReader

    dataset = RdfReader().read_dataset(paths[0], ReadOptions(), context)
    dataset.label_tables = [
        NodeTableSpec(paths[1], columns, part="train"),
        NodeTableSpec(paths[2], columns, part="test"),
    ]
    return dataset


def _read_triples(paths: Sequence[Path], context: ReadContext) -> RawDataset:
    from tfmarkov.readers.tabular.link_directory import read_link_files

    columns = ReadOptions(header=False, source_column="1", type_column="2", target_column="3")
    return read_link_files(paths, columns, context)


BUILTIN_DATASETS = {
    "cora": _define_planetoid("cora", "c9eaf71faa47180e9c77ede2a51a7027c41f75c7f282112f0a7dd2f2baca3999"),
    "citeseer": _define_planetoid(
        "citeseer", "9cc1c4629809a9e5829dd4812e44d4a092ab951c5e3289037e8683709b9f3b0b"
    ),
    "pubmed": _define_planetoid("pubmed", counts={"nodes": 19717, "features": 500, "classes": 3}),
    "nell": _define_planetoid("nell.0.001", counts={"nodes": 65755}, url=NELL_URL),
    "aifb": _define_entities(
        "aifb", "person", "label_affiliation", nodes=8285, edges=29043, labels=176, classes=4
    ),
    "mutag": _define_entities(
        "mutag", "bond", "label_mutagenic", nodes=23644, edges=74227, labels=340, classes=2
    ),
    "bgs": _define_entities("bgs", "rock", "label_lithogenesis", relations=103, labels=146, classes=2),
    "am": _define_entities("am", "proxy", "label_cateogory", relations=133, labels=1000, classes=11),
    "minesweeper": _define_heterophilous(
        "minesweeper", "67553df8f5b15ab099662865cc7d106eba4c07905426c9c7f109ceb9e24bfc5e"
    ),
    "chameleon_filtered": _define_heterophilous(
        "chameleon_filtered", "4a779d5cc9b898aebcfa4d3d99873799013bacd5011ec7f893b65aba044f3cbf"
    ),
    "texas": _define_heterophilous(
        "texas", "e7c0f2525a433987cb093c29c9aa5f2ed7d6a1d6962d502d882ccb60ae3f5166"
    ),
    "wn18rr": _define_triples(
        "WN18RR/original", "c79df246ca9d7564f934637976bba945cbd6e4c065f5b4bb27ce278d19ff38c4"
    ),
    "umls": _define_triples("other/umls", "008516acc78aa2dc51f677784cd1cec3e46f8e3260395ae6f4516a861ea70ae5"),
    "fb15k-237": _define_triples("FB15k-237", counts={"nodes": 14541, "edges": 272115, "relations": 237}),
    "karate": BuiltinDataset("", [], lambda paths, context: make_karate_graph()),
}
