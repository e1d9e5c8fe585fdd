"""The graph that a model predicts for: its own, a later one, or examples from a database."""

from collections.abc import Sequence

from tfmarkov.data import Graph
from tfmarkov.errors import InputError
from tfmarkov.files import JSONObject
from tfmarkov.preprocessing.loading import load


def load_inference_graph(
    like: Graph,
    data: object,
    options: JSONObject,
    at: object = None,
    examples: object = None,
    entity_ids: Sequence[str] = (),
) -> Graph:
    """Return `data`, read as the training graph `like` was, or else `like`.

    For a database, return the examples that the last three arguments select, as in `select_examples`.
    """
    if data is None and options:
        raise InputError(f"The option `{next(iter(options))}` applies to later data, and none is given.")
    if like.relational is None and at is None and examples is None:
        return like if data is None else load(data, like=like, **options)

    # These modules import pandas.
    from tfmarkov.preprocessing.pipeline import read_source
    from tfmarkov.preprocessing.relational.example_graph import get_examples, select_examples
    from tfmarkov.preprocessing.relational.pipeline import add_past_labels

    get_examples(like)
    if data is None:
        return select_examples(like, at=at, table=examples, entity_ids=entity_ids)
    if isinstance(data, Graph):
        raise InputError(
            "`data` is a Graph, and the model was trained on a database. Give the database itself."
        )
    source = read_source(data, {name: value for name, value in options.items() if value is not None}, like)
    assert not isinstance(source, Graph)
    database = add_past_labels(source, source.read_examples() if source.label_tables else None)
    graph = select_examples(like, database, at=at, table=examples, entity_ids=entity_ids)
    return graph.replace(source=source.provenance | source.context.to_provenance())
