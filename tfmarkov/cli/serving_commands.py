"""The `serve` command."""

from pathlib import Path

from tfmarkov.cli.common import select_options
from tfmarkov.files import JSONObject
from tfmarkov.runs.loading import open_run_directory, warn_if_interrupted
from tfmarkov.serving import serve_run


def run_serve(options: JSONObject) -> None:
    """Run `tfmarkov serve`."""
    run_directory = Path(options["run"])
    open_run_directory(run_directory)
    warn_if_interrupted(run_directory)
    serve_run(run_directory, **select_options(options, ("host", "port")))
