"""The commands that train models: `train`, `tune` and `depth`."""

import contextlib
import os
import time
from pathlib import Path
from typing import TYPE_CHECKING

import tfmarkov
from tfmarkov.cli.common import (
    import_tensorflow,
    load_run_model,
    log_messages,
    select_options,
    select_read_options,
)
from tfmarkov.config import SettingValues
from tfmarkov.data import Graph
from tfmarkov.files import JSONObject, encode_json
from tfmarkov.reports import text
from tfmarkov.runs import records
from tfmarkov.runs.output_directory import LOG_DIRECTORY, open_output_directory
from tfmarkov.selection.candidates import list_depth_candidates
from tfmarkov.selection.search_space import TRIAL_COUNT, parse_ranges
from tfmarkov.settings import (
    SETTING_SPECS,
    add_job_architecture,
    inherit_settings,
    read_config,
    resolve_settings,
    validate_overrides,
)
from tfmarkov.tasks import TASKS

if TYPE_CHECKING:
    from tfmarkov.runs.job import Result


def run_train(options: JSONObject) -> None:
    """Run `tfmarkov train`."""
    start_time = time.monotonic()
    overrides = _read_overrides(options)
    out = options.get("out")
    # In a cluster, only the chief locks the directory, and it is not known until TensorFlow is imported.
    is_cluster = "TF_CONFIG" in os.environ
    with (
        contextlib.nullcontext(out) if is_cluster else open_output_directory(out, records.RUN_FILES) as output
    ):
        if "previous" in options:
            previous = load_run_model(options["previous"], joins_cluster=True)
            graph = _load_graph(options, inherit_settings(previous.settings, overrides)[0], previous.graph)
        else:
            previous = None
            graph = _load_graph(options, overrides)
        import_tensorflow()
        result = tfmarkov.train(graph, out=output, previous=previous, start_time=start_time, **overrides)
    _print_result(options, result)
    if result.metrics["interrupted"]:
        log_messages("Repeat the command to resume.")
        raise KeyboardInterrupt


def run_tune(options: JSONObject) -> None:
    """Run `tfmarkov tune`."""
    start_time = time.monotonic()
    overrides = _read_overrides(options)
    parse_ranges(options.get("space"))
    if "trials" in options:
        TRIAL_COUNT.validate_value("trials", options["trials"])
    with open_output_directory(options.get("out"), (*records.RUN_FILES, *records.SEARCH_FILES)) as output:
        graph = _load_graph(options, overrides)
        import_tensorflow()
        result = tfmarkov.tune(
            graph,
            out=output,
            start_time=start_time,
            **select_options(options, ("trials", "space")),
            **overrides,
        )
    _print_result(options, result)


def run_depth(options: JSONObject) -> None:
    """Run `tfmarkov depth`."""
    overrides = _read_overrides(options)
    with open_output_directory(options.get("out"), records.DEPTH_FILES) as output:
        graph = _load_graph(options, overrides)
        list_depth_candidates(graph, options["depths"], overrides)  # validates the depths
        import_tensorflow()
        result = tfmarkov.sweep_depths(graph, options["depths"], out=output, **overrides)
    print(encode_json(result) if options["json"] else text.format_depth_sweep(result))
    log_messages(f"Device: {result['device']}")
    log_messages(f"The plot is {output.path / 'depth.png'}" if output else "--out DIR also draws the plot.")


def _read_overrides(options: JSONObject) -> SettingValues:
    configured = read_config(options["config"]) if "config" in options else {}
    return configured | validate_overrides(select_options(options, SETTING_SPECS))


def _load_graph(options: JSONObject, overrides: SettingValues, like: Graph | None = None) -> Graph:
    """Read the data and check the settings and the task against it, and print the notes about it."""
    implied_options = TASKS[overrides["task"]].read_options if "task" in overrides else {}
    graph = tfmarkov.load(options["data"], like=like, **(implied_options | select_read_options(options)))
    settings = resolve_settings(graph, add_job_architecture(graph, overrides))
    log_messages(*settings.task.prepare_graph(graph, like).source.get("notes", ()))
    training = settings.training
    if training.fanout and graph.relational is None and not overrides.keys() & {"fanout", "batch_size"}:
        log_messages(
            f"The graph is large, so each step samples a subgraph around {training.batch_size} examples."
        )
    return graph


def _print_result(options: JSONObject, result: Result) -> None:
    print(
        encode_json(result.metrics)
        if options["json"]
        else text.format_run(result.model.settings.task, result.metrics)
    )
    log_messages(f"Device: {result.metrics['device']}")
    if result.out:
        report_path = result.out / records.REPORT_FILE
        log_directory = Path(options["out"], LOG_DIRECTORY)
        log_messages(
            f"Saved in {result.out}. Open {report_path}, or run: tensorboard --logdir {log_directory}"
        )
