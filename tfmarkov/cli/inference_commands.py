"""The commands that use a stored run: `predict`, `embed` and `explain`."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import tfmarkov
from tfmarkov.cli.common import load_run_model, log_messages, select_options, select_read_options
from tfmarkov.data import Graph
from tfmarkov.errors import InputError
from tfmarkov.files import JSONObject, encode_json, write_atomically
from tfmarkov.inference.destinations import RDF_SUFFIXES, TABLE_SUFFIXES, check_is_not_input, check_suffix
from tfmarkov.inference.graphs import load_inference_graph
from tfmarkov.reports.explanation import draw_explanation, format_explanation
from tfmarkov.runs.records import get_recorded_files
from tfmarkov.tasks import PredictionRequest

if TYPE_CHECKING:
    from tfmarkov.models import GraphModel


def run_predict(options: JSONObject) -> None:
    """Run `tfmarkov predict`."""
    path = _get_output_path(options, (*TABLE_SUFFIXES, *RDF_SUFFIXES))
    model = load_run_model(options["run"])
    from tfmarkov.inference import writers  # imports pandas

    task = model.settings.task
    if path is not None and not (task.predicts_classes and model.graph.source.get("rdf")):
        check_suffix(path, TABLE_SUFFIXES)
    graph = _load_graph(model, options, [path])
    request = PredictionRequest(**select_options(options, ("nodes", "relations", "top", "inverse")))
    writers.write_table(task.format_predictions(model, graph, request), path, model.graph.multi_label)


def run_embed(options: JSONObject) -> None:
    """Run `tfmarkov embed`."""
    path = _get_output_path(options, TABLE_SUFFIXES)
    model = load_run_model(options["run"])
    from tfmarkov.inference import writers  # imports pandas

    id_path = None if path is None else writers.get_projector_id_path(path)
    if path is not None and id_path is not None and os.path.lexists(id_path) and not path.exists():
        raise InputError(f"The ids of {path} would overwrite {id_path}. Choose another -o.")
    graph = _load_graph(model, options, [path, id_path])
    writers.write_embeddings(writers.make_embedding_table(graph, model.compute_embeddings(graph)), path)


def run_explain(options: JSONObject) -> None:
    """Run `tfmarkov explain`."""
    path = _get_output_path(options, (".png", ".svg"))
    model = load_run_model(options["run"])
    _check_output_paths(options, [path], [model.graph])
    explanation = tfmarkov.explain(
        model, options["node"], **select_options(options, ("label", "relation", "top", "at"))
    )
    print(encode_json(explanation) if options["json"] else format_explanation(explanation))
    if path is not None:
        with write_atomically(path) as temporary_path:
            temporary_path.write_bytes(draw_explanation(explanation, path.suffix.lower().removeprefix(".")))


def _get_output_path(options: JSONObject, suffixes: tuple[str, ...]) -> Path | None:
    if "output" not in options:
        return None
    path = Path(options["output"])
    check_suffix(path, suffixes)
    return path


def _load_graph(model: GraphModel, options: JSONObject, output_paths: list[Path | None]) -> Graph:
    """Return the graph to predict for, after checking that `output_paths` would replace no input."""
    graph = load_inference_graph(
        model.graph,
        options.get("data"),
        select_read_options(options),
        options.get("at"),
        options.get("examples"),
        options.get("nodes", ()),
    )
    if "data" in options:
        log_messages(*graph.source.get("notes", ()))
    _check_output_paths(options, output_paths, (model.graph, graph))
    return graph


def _check_output_paths(
    options: JSONObject, output_paths: list[Path | None], graphs: Sequence[Graph]
) -> None:
    run_directory = Path(options["run"])
    protected_paths = [run_directory / name for name in get_recorded_files(run_directory)]
    protected_paths += map(Path, select_options(options, ["examples"]).values())
    for path in filter(None, output_paths):
        check_is_not_input(path, graphs, protected_paths)
