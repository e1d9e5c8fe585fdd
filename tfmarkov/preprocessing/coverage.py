"""Refusal of a later dump in which most nodes have lost the features that a model was trained with."""

from collections.abc import Mapping

import numpy as np
import scipy.sparse as sp

from tfmarkov.data import Graph
from tfmarkov.errors import InputError
from tfmarkov.preprocessing.columns.encoding import get_feature_slices
from tfmarkov.preprocessing.columns.registry import deserialize_encoder
from tfmarkov.readers.raw_dataset import RawColumn, RawDataset

MIN_NODE_COUNT = 10
MIN_RETAINED_SHARE = 0.5
MIN_NODES_PER_VALUE = 5  # with fewer, a column holds names, and new nodes are expected to have new ones
MIN_DENSE_COVERAGE = 0.5  # a feature that so many nodes had is expected of new nodes too


def check_feature_coverage(dataset: RawDataset, like: Graph, columns: Mapping[str, RawColumn]) -> None:
    """Raise `InputError` if a column has values that its encoder knows for far fewer nodes than in `like`.

    The comparison is made among the nodes that had a value in `like`, and among all nodes of their types.
    """
    if like.features is None or dataset.features is None:
        return
    slices = get_feature_slices(like)
    earlier_nodes = like.get_node_indices(dataset.ids)
    earlier_types = _get_type_names(like)
    types = _get_type_names(dataset) if like.node_types is not None else np.full(dataset.num_nodes, "")
    for encoder in map(deserialize_encoder, like.encoders):
        width = len(encoder.get_feature_names_out())
        column = columns.get(encoder.name)
        if column is None or not encoder.table or not width:
            continue
        had_value = encoder.find_encoded_rows(sp.csr_array(like.features[:, slices[encoder.name]]))
        has_value = np.zeros(dataset.num_nodes, bool)
        has_value[encoder.parse_column(column).nodes] = True
        is_encoded = has_value & encoder.find_encoded_rows(
            sp.csr_array(dataset.features[:, slices[encoder.name]])
        )

        covered_types = np.unique(earlier_types[had_value])
        earlier_coverage = had_value[np.isin(earlier_types, covered_types)].mean() if had_value.any() else 0
        comparisons = [((earlier_nodes >= 0) & had_value[earlier_nodes], 1.0)]
        min_node_count = MIN_NODES_PER_VALUE * encoder.count_known_values()
        if earlier_coverage >= MIN_DENSE_COVERAGE and had_value.sum() >= min_node_count:
            comparisons.append((np.isin(types, covered_types), earlier_coverage))
        for is_compared, expected_share in comparisons:
            node_count = is_compared.sum()
            if (
                node_count < MIN_NODE_COUNT
                or is_encoded[is_compared].mean() >= MIN_RETAINED_SHARE * expected_share
            ):
                continue
            lost_count = (is_compared & ~is_encoded).sum()
            if has_value[is_compared].mean() < MIN_RETAINED_SHARE * expected_share:
                cause = "have no value. Give a row for each node"
            else:
                example = column.values[~is_encoded[column.nodes] & is_compared[column.nodes]].iloc[0]
                cause = f"have values that are new, such as {example!r}. Use the earlier spelling"
            raise InputError(
                f"In the column {encoder.name!r} of {column.table_name}, {lost_count:,} of "
                f"{node_count:,} nodes {cause}, or list the column in --drop."
            )


def _get_type_names(graph: Graph | RawDataset) -> np.ndarray:
    if graph.node_types is None:
        return np.full(graph.num_nodes, "")
    return np.array(graph.node_type_names)[graph.node_types]
