"""Recognition of an output path as one of a graph's inputs."""

import pytest

from tfmarkov import Graph, InputError
from tfmarkov.inference.destinations import check_is_not_input


@pytest.mark.parametrize("data_name", ["graph.toml", "."])
def test_edited_table_of_a_format_1_graph_is_recognized_by_its_name(tmp_path, data_name):
    for name in ("graph.toml", "edges.csv", "earlier-predictions.csv"):
        (tmp_path / name).write_text("edited")
    graph = Graph([[0, 1]], source={"data": str(tmp_path / data_name), "checksums": {"edges.csv": "0" * 64}})
    check_is_not_input(tmp_path / "earlier-predictions.csv", [graph], [])
    with pytest.raises(InputError, match="would be overwritten"):
        check_is_not_input(tmp_path / "edges.csv", [graph], [])
