"""Fixtures and graph accessors for the tests of readers and preprocessing."""

import io
import zipfile

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp

from tfmarkov.io import feature_names


@pytest.fixture
def write_file(tmp_path):
    """A function that writes text or bytes to a path under `tmp_path`, and returns the path."""

    def write_file(name, content):
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True, parents=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write_file


def make_ring(num_nodes):
    return pd.DataFrame({"source": range(num_nodes), "target": np.roll(range(num_nodes), 1)})


def get_dense_features(graph):
    return graph.features.toarray() if sp.issparse(graph.features) else graph.features


def get_contents(graph, labels=True):
    """Return everything that a model reads from `graph`, as plain values."""
    arrays = [graph.ids, graph.edges, graph.edge_types, graph.weights, get_dense_features(graph)]
    if labels:
        arrays.append(graph.labels)
    arrays += [part for split in graph.splits for part in split.get_parts()]
    names = [graph.relations, graph.classes, graph.directed, graph.encoders]
    return [None if array is None else array.tolist() for array in arrays] + names


def get_edge_set(graph):
    """Return the edges as (source id, target id, relation or None)."""
    relations = graph.relations or [None]
    return {
        (graph.ids[source], graph.ids[target], relations[kind])
        for source, kind, target in graph.get_triples()
    }


def get_feature_columns(graph):
    return dict(zip(feature_names(graph), get_dense_features(graph).T, strict=True))


def get_raw_numbers(graph, name):
    """Return a number or date column before standardization, with NaN for a missing value."""
    config = next(config for config in graph.encoders if config["name"] == name)
    columns = get_feature_columns(graph)
    values = columns[name].astype(float) * config["scale"] + config["mean"]
    if config["knots"]:
        values = np.interp(values, config["knot_scores"], config["knots"])
    return np.where(columns.get(f"{name} is given", 1) > 0, values, np.nan)


def get_node_types(graph):
    return dict(zip(graph.ids, np.array(graph.node_type_names)[graph.node_types].tolist(), strict=True))


def make_workbook(sheets):
    """Return the bytes of a minimal .xlsx file. `sheets` maps each sheet name to its rows."""
    namespace = "http://schemas.openxmlformats.org"
    relationships = f"{namespace}/officeDocument/2006/relationships"

    def format_cell(value):
        if isinstance(value, str):
            return f'<c t="inlineStr"><is><t>{value}</t></is></c>'
        return f"<c><v>{value}</v></c>"

    def format_relationships(kind, targets):
        items = "".join(
            f'<Relationship Id="r{index}" Type="{relationships}/{kind}" Target="{target}"/>'
            for index, target in enumerate(targets)
        )
        return f'<Relationships xmlns="{namespace}/package/2006/relationships">{items}</Relationships>'

    paths = [f"worksheets/sheet{index}.xml" for index in range(len(sheets))]
    entries = "".join(
        f'<sheet name="{name}" sheetId="{index + 1}" r:id="r{index}"/>' for index, name in enumerate(sheets)
    )
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        archive.writestr("_rels/.rels", format_relationships("officeDocument", ["xl/workbook.xml"]))
        archive.writestr("xl/_rels/workbook.xml.rels", format_relationships("worksheet", paths))
        archive.writestr(
            "xl/workbook.xml", f'<workbook xmlns:r="{relationships}"><sheets>{entries}</sheets></workbook>'
        )
        for path, rows in zip(paths, sheets.values(), strict=True):
            cells = "".join(f"<row>{''.join(map(format_cell, row))}</row>" for row in rows)
            archive.writestr(f"xl/{path}", f"<worksheet><sheetData>{cells}</sheetData></worksheet>")
    return content.getvalue()
