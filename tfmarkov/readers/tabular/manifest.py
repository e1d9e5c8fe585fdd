"""The reader of TOML manifests, which join several tables into one graph."""

from collections.abc import Collection
from pathlib import Path

import pandas as pd

from tfmarkov.errors import InputError, suggest_name
from tfmarkov.files import JSONObject, read_toml
from tfmarkov.readers.context import ReadContext
from tfmarkov.readers.inputs import get_format_suffix
from tfmarkov.readers.options import EDGE_TABLE_OPTIONS, NODE_TABLE_OPTIONS, ReadOptions
from tfmarkov.readers.raw_dataset import NodeTableSpec, RawDataset
from tfmarkov.readers.tabular.edge_table import (
    ENDPOINTS,
    add_type_prefixes,
    build_edge_dataset,
    infer_table_node_types,
    read_edge_table,
    symmetrize_dated_rows,
)
from tfmarkov.readers.tabular.endpoint_types import get_id_space

SHARED_OPTIONS = ("directed", "encoding", "decimal", "day_first", "keep", "drop")  # apply to each edge table
GLOBAL_OPTIONS = (
    *SHARED_OPTIONS,
    "multi_label",
    "numeric_labels",
    "label_predicate",
    "split_seed",
    "categorical",
)
STRING_KEYS = ("file", "relation", "source_type", "target_type", "node_type", "split")
SECTION_KEYS = {
    "edges": ("file", "relation", "directed", "split_column", *EDGE_TABLE_OPTIONS),
    "features": ("file", "node_type", "id_column"),
    "labels": ("file", "node_type", "split", *NODE_TABLE_OPTIONS),
}


class ManifestReader:
    """Reads the edge tables of a manifest, and lists its feature and label tables."""

    format_name = "manifest"
    suffixes = (".toml",)
    option_names = ()

    def can_read(self, source: object) -> bool:
        return get_format_suffix(source) in self.suffixes

    def read_dataset(self, source: Path, options: ReadOptions, context: ReadContext) -> RawDataset:
        manifest = read_toml(source)
        context.record_file(source)
        check_keys(manifest, (*GLOBAL_OPTIONS, *SECTION_KEYS), str(source))
        edges, features, labels = (_pop_entries(manifest, section, source) for section in SECTION_KEYS)
        if not edges:
            raise InputError(f'{source} lists no edges. Add a section [[edges]] with file = "edges.csv".')
        options = ReadOptions.from_mapping(manifest | options.to_json())
        dataset = _read_edge_tables(edges, options, context)
        dataset.feature_tables = [_make_table_spec(entry) for entry in features]
        dataset.label_tables = [_make_table_spec(entry) for entry in labels]
        dataset.options = manifest
        return dataset


def check_keys(table: JSONObject, known_keys: Collection[str], location: str) -> None:
    """Raise an `InputError` that names `location` if `table` has a key other than `known_keys`."""
    if unknown_keys := sorted(table.keys() - known_keys):
        key = unknown_keys[0]
        raise InputError(f"Unknown key {key!r} in {location}. {suggest_name(key, known_keys)}")


def _pop_entries(manifest: JSONObject, section: str, path: Path) -> list[JSONObject]:
    """Remove `section` from `manifest`, and return its validated entries with `file` as a `Path`."""
    items = manifest.pop(section, [])
    location = f"[[{section}]] of {path}"
    entries = []
    for item in items if isinstance(items, list) else [items]:
        entry: JSONObject = {"file": None} | item if isinstance(item, dict) else {"file": item}
        check_keys(entry, SECTION_KEYS[section], location)
        for key in STRING_KEYS:
            if key in entry and not (isinstance(entry[key], str) and entry[key]):
                raise InputError(f"`{key}` in {location} must be a string. Received: {key}={entry[key]!r}.")
        entries.append(entry | {"file": path.parent / Path(entry["file"].replace("\\", "/")).expanduser()})
    return entries


def _make_table_spec(entry: JSONObject) -> NodeTableSpec:
    options = {name: entry[name] for name in NODE_TABLE_OPTIONS if name in entry}
    ReadOptions.from_mapping(options)
    return NodeTableSpec(entry["file"], options, entry.get("node_type"), entry.get("split"))


def _read_edge_tables(entries: list[JSONObject], options: ReadOptions, context: ReadContext) -> RawDataset:
    """Join the edge tables. If some are directed, each edge of the others is listed in both directions."""
    shared_options = {name: getattr(options, name) for name in SHARED_OPTIONS}
    frames = []
    directions = []
    prefixes: set[str] = set()
    for index, entry in enumerate(entries):
        path = entry.pop("file")
        relation = entry.pop("relation", None)
        entry_options = ReadOptions.from_mapping(shared_options | entry)
        edge_table = read_edge_table(path, f"edges[{index}]", entry_options, context)
        if "split_column" in entry:
            edge_table.table.resolve_column(entry["split_column"])
        node_types = [
            entry.get(f"{role}_type") or get_id_space(edge_table.columns[role]) for role in ENDPOINTS
        ]
        if not any(node_types) and context.like is None and (inferred := infer_table_node_types(edge_table)):
            raise InputError(
                f"The ids of {' and '.join(inferred)} overlap in {path}. Set `source_type` and `target_type` "
                "in its [[edges]] section, to equal names if they are one type of node."
            )
        prefixes.update(filter(None, node_types))
        rows = add_type_prefixes(edge_table.rows, node_types)
        if relation or ("type" not in rows and len(entries) > 1):
            rows["type"] = relation or path.name.partition(".")[0]
        frames.append(rows)
        directions.append(edge_table.directed)

    if len(frames) == 1:
        directed = directions[0]
    else:
        directed = any(direction is not False for direction in directions)
        if directed:
            frames = [
                _symmetrize(rows) if direction is False else rows
                for rows, direction in zip(frames, directions, strict=True)
            ]
    dataset = build_edge_dataset(frames, directed)
    dataset.id_prefixes = sorted(prefixes)
    dataset.has_fixed_direction = directed is not None
    return dataset


def _symmetrize(rows: pd.DataFrame) -> pd.DataFrame:
    """Return each edge once in each direction, with undated repeats merged as in an undirected `Graph`."""
    if "time" in rows:
        return symmetrize_dated_rows(rows)
    keys = ["source", "target", "type"]

    def merge_repeats(edges: pd.DataFrame, weight_reduction: str) -> pd.DataFrame:
        reductions = {
            name: weight_reduction if name == "weight" else "min" for name in edges if name not in keys
        }
        if not reductions:
            return edges.drop_duplicates()
        return edges.groupby(keys, as_index=False, dropna=False).agg(reductions)

    merged = merge_repeats(rows, "sum")
    return merge_repeats(
        pd.concat([merged, merged.rename(columns={"source": "target", "target": "source"})]), "max"
    )
