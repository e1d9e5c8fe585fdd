"""Aligning a later dump with `like`, the graph that a model was trained on."""

import numpy as np
import pandas as pd

from tfmarkov.data import Graph
from tfmarkov.errors import InputError
from tfmarkov.files import JSONObject
from tfmarkov.preprocessing.columns.encoding import apply_encoders, get_feature_names, get_feature_slices
from tfmarkov.preprocessing.columns.registry import deserialize_encoder
from tfmarkov.preprocessing.columns.sentence import SentenceEncoder
from tfmarkov.preprocessing.coverage import check_feature_coverage
from tfmarkov.preprocessing.removal import NODE_PREFIX
from tfmarkov.preprocessing.splitting import get_ids_by_part
from tfmarkov.preprocessing.text_model.loading import resolve_model_name
from tfmarkov.readers.arrays import to_indicator_rows
from tfmarkov.readers.context import ReadContext
from tfmarkov.readers.options import ReadOptions
from tfmarkov.readers.raw_dataset import RawDataset


def get_inherited_options(like: Graph | None) -> JSONObject:
    """Return the read options that carry over from `like`: all but its label and feature tables."""
    if like is None:
        return {}
    options = dict(like.source.get("options", {}), labels=None, features=None)
    if like.numeric_labels or like.classes:
        options["numeric_labels"] = like.numeric_labels
    return options


def relocate_text_model(like: Graph, text_model: str) -> Graph:
    """Return `like` with encoders that load their text model from `text_model`."""
    location = {"model": resolve_model_name(text_model)}
    encoders = tuple(
        config | location if config["kind"] == SentenceEncoder.kind else config for config in like.encoders
    )
    return like if encoders == like.encoders else like.replace(encoders=encoders)


def find_inherited_removals(dataset: RawDataset, options: ReadOptions, like: Graph | None) -> list[str]:
    """Return what was removed from `like`, and the columns that have a removed name in another case."""
    if like is None:
        return []
    names = [name for name in like.source.get("removed", ()) if name not in options.keep]
    folded_names = {name.casefold() for name in (*names, *options.drop)}
    return names + [name for name in dataset.columns if name.casefold() in folded_names]


def is_earlier_input(name: str, like: Graph | None) -> bool:
    """Return whether `like` has labels, and kept the relation, column or node `name` as an input."""
    if like is None or not len(like.labeled_nodes):
        return False
    if name.startswith(NODE_PREFIX) and like.get_node_indices([name.removeprefix(NODE_PREFIX)])[0] >= 0:
        return True
    input_names = [*like.relations, *(get_feature_slices(like) or get_feature_names(like))]
    return name.casefold() in map(str.casefold, input_names)


def align_labels(dataset: RawDataset, like: Graph) -> None:
    """Put the classes of `like` first, in their order, whether or not any node has them."""
    if dataset.labels is None:
        dataset.classes = like.classes
        dataset.numeric_labels = like.numeric_labels
        if like.multi_label:
            dataset.labels = np.full((dataset.num_nodes, len(like.classes)), -1, np.int8)
        return
    if dataset.numeric_labels:
        return
    if like.multi_label and dataset.labels.ndim == 1:
        dataset.labels = to_indicator_rows(dataset.labels, len(dataset.classes))
    classes = list(dict.fromkeys([*like.classes, *dataset.classes]))
    new_indices = pd.Index(classes).get_indexer(list(dataset.classes))
    if dataset.labels.ndim == 1:
        dataset.labels = np.append(new_indices, -1)[dataset.labels]
    else:
        labels = np.repeat(dataset.labels[:, :1].clip(max=0), len(classes), axis=1)
        labels[:, new_indices] = dataset.labels
        dataset.labels = labels
    dataset.classes = classes


def align_dataset(dataset: RawDataset, like: Graph, context: ReadContext) -> JSONObject:
    """Give `dataset` the relations and feature columns of `like`, and return entries of `Graph.source`."""
    _align_weights(dataset, like, context.notes)
    unseen = {
        "nodes": int((like.get_node_indices(dataset.ids) < 0).sum()),
        "columns": _align_features(dataset, like, context),
        "relations": _align_relations(dataset, like),
    }
    if any(unseen.values()):
        counts = ", ".join(f"{count} {unit}" for unit, count in unseen.items())
        context.notes.append(f"Not in the earlier graph: {counts}.")
    labeled_ids = set(dataset.ids[dataset.find_labeled_nodes()])
    absent = {
        part: [node_id for node_id in ids if node_id not in labeled_ids]
        for part, ids in get_ids_by_part(like).items()
    }
    return {"unseen": unseen, "absent": absent}


def _align_weights(dataset: RawDataset, like: Graph, notes: list[str]) -> None:
    was_weighted = like.weights is not None and (like.weights != 1).any()
    if was_weighted and dataset.weights is None:
        raise InputError(
            "The earlier graph's edges have weights, and these have none. Add the weight column, or name it "
            "with --weight-column."
        )
    if like.weights is None and dataset.weights is not None:
        notes.append("The edge weights are not used, because the earlier graph has none.")
        dataset.weights = None


def _align_relations(dataset: RawDataset, like: Graph) -> int:
    """Put the relations of `like` first, and return the number of new relations."""
    if dataset.edge_types is None:
        if like.relations:
            raise InputError("The earlier graph's edges have types, and these have none. Set --type-column.")
        return 0
    relations = list(dict.fromkeys([*like.relations, *dataset.relations]))
    dataset.edge_types = pd.Index(relations).get_indexer(list(dataset.relations))[dataset.edge_types]
    dataset.relations = relations
    return len(relations) - len(like.relations)


def _align_features(dataset: RawDataset, like: Graph, context: ReadContext) -> int:
    """Encode the columns with the encoders of `like`, and return the number of unused columns."""
    array_width = dataset.num_features
    if like.features is not None and not like.encoders:
        if array_width != like.num_features:
            raise InputError(
                f"The earlier graph has an array of {like.num_features} features, and this one has "
                f"{array_width}. Give the same columns, in an .npz file or as an array."
            )
        return 0
    if dataset.encoders and tuple(dataset.encoders) == like.encoders:
        return 0
    encoders = [deserialize_encoder(config) for config in like.encoders]
    column_by_folded_name = {name.casefold(): column for name, column in dataset.columns.items()}
    columns = {}
    for encoder in encoders:
        column = dataset.columns.get(encoder.name) or column_by_folded_name.get(encoder.name.casefold())
        if column is not None:
            columns[encoder.name] = column
        elif encoder.get_feature_names_out() and encoder.name not in context.removed:
            if encoder.table:
                raise InputError(
                    f"The earlier graph had a feature table, whose column {encoder.name!r} is missing now. "
                    "Give a table that has it with --features, or list it in --drop."
                )
            context.notes.append(f"There are no literals of {encoder.name!r} now, so its features are zero.")
    dataset.features = apply_encoders(encoders, columns, dataset.num_nodes)
    dataset.encoders = like.encoders
    check_feature_coverage(dataset, like, columns)
    return array_width + len(dataset.columns) - len(columns)
