"""The argument parser. The flags of settings and read options are generated from their declarations."""

import argparse
import dataclasses
import typing
from collections.abc import Callable, Sequence
from typing import NoReturn

from tfmarkov.constraints import Choice
from tfmarkov.errors import InputError, suggest_name
from tfmarkov.files import JSONObject

DATA_HELP = (
    "a data set's name, an RDF file, an edge table, a TOML manifest, a directory of tables or of split "
    "triples, an SQLite or DuckDB file, or a database URL"
)


class _ArgumentParser(argparse.ArgumentParser):
    """Omits the options that are not given, and raises `InputError` instead of exiting."""

    def __init__(self, **kwargs: typing.Any) -> None:
        super().__init__(allow_abbrev=False, argument_default=argparse.SUPPRESS, **kwargs)

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}. See {self.prog} --help.")


class _VersionAction(argparse.Action):
    """Prints the version. Unlike argparse's action, it looks the version up only if it is asked for."""

    def __call__(self, parser: argparse.ArgumentParser, *args: object) -> NoReturn:  # type: ignore[override]
        from importlib import metadata

        print(f"tfmarkov {metadata.version('tfmarkov')}")
        parser.exit()


def parse_arguments(arguments: Sequence[str]) -> tuple[str, JSONObject]:
    """Return the command's name, and the options that were given.

    Raises:
        InputError: If the arguments are invalid.
    """
    parser = _ArgumentParser(
        prog="tfmarkov", description="Graph neural networks whose depth need not be chosen."
    )
    parser.add_argument("--version", action=_VersionAction, nargs=0, help="print the version and exit")
    subparsers = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, (description, add_arguments) in COMMAND_ARGUMENTS.items():
        subparser = subparsers.add_parser(name, help=description, description=description)
        if name in arguments[:1]:  # the flags of settings import NumPy, which `tfmarkov --help` avoids
            add_arguments(subparser)

    namespace, unknown = parser.parse_known_args(arguments)
    options = vars(namespace)
    command = options.pop("command")
    if unknown:
        usage_words = subparsers.choices[command].format_usage().split()
        flags = [word.strip("[]") for word in usage_words if word.startswith("[-")]
        raise InputError(
            f"Unknown option {unknown[0]!r}. {suggest_name(unknown[0].partition('=')[0], flags)}"
        )
    return command, options


def parse_depths(text: str) -> list[int]:
    """Return the integers in `text`, which are separated by commas or spaces."""
    try:
        return [int(word) for word in text.replace(",", " ").split()]
    except ValueError:
        raise argparse.ArgumentTypeError(f"expected integers such as 2,8,64, received {text!r}") from None


def _add_train_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--from", dest="previous", metavar="DIR", help="retrain this run on later data")
    _add_job_arguments(parser)


def _add_tune_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--trials", type=int, metavar="N", help="total number of trials (default: 30)")
    parser.add_argument("--space", metavar="FILE", help="a TOML file of ranges")
    _add_job_arguments(parser)


def _add_depth_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--depths", type=parse_depths, default=[2, 8, 64], metavar="2,8,64", help="the depths"
    )
    _add_job_arguments(parser)


def _add_inspect_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--write-manifest", metavar="FILE", help="save a database's schema for editing")
    _add_data_arguments(parser)


def _add_data_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("data", metavar="DATA", help=DATA_HELP)
    _add_json_flag(parser)
    _add_read_options(parser)


def _add_predict_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--node", dest="nodes", action="append", metavar="ID", help="only this node; repeatable"
    )
    parser.add_argument(
        "--relation",
        dest="relations",
        action="append",
        metavar="NAME",
        help="links of this relation; repeatable",
    )
    parser.add_argument("--inverse", action="store_true", help="list new sources instead of new targets")
    parser.add_argument("--top", type=int, metavar="N", help="new links per node and relation (default: 10)")
    _add_table_arguments(parser, ".csv, .tsv, .parquet, .nt or .ttl")


def _add_embed_arguments(parser: argparse.ArgumentParser) -> None:
    _add_table_arguments(parser, ".csv, .parquet, or .tsv for the TensorBoard projector")


def _add_explain_arguments(parser: argparse.ArgumentParser) -> None:
    _add_run_argument(parser)
    parser.add_argument("node", metavar="NODE", help="the node's id")
    parser.add_argument(
        "--label", metavar="NAME", help="the class or link target (default: the most probable)"
    )
    parser.add_argument("--relation", metavar="NAME", help="the link's relation")
    parser.add_argument(
        "--top", type=int, metavar="N", help="nodes, edges and relations to list (default: 10)"
    )
    parser.add_argument("-o", "--output", metavar="FILE", help="also draw them, as .png or .svg")
    _add_time_flag(parser)
    _add_json_flag(parser)


def _add_serve_arguments(parser: argparse.ArgumentParser) -> None:
    _add_run_argument(parser)
    parser.add_argument("--host", help="the address to bind (default: 127.0.0.1)")
    parser.add_argument("--port", type=int, help="the port to bind (default: 8080)")


def _add_run_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("run", metavar="DIR", help="the --out of a run")


def _add_time_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--at", metavar="TIME", help="with a database, the time to predict at (default: latest row)"
    )


def _add_json_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", default=False, help="print one JSON object")


def _add_table_arguments(parser: argparse.ArgumentParser, formats: str) -> None:
    _add_run_argument(parser)
    parser.add_argument("--data", metavar="DATA", help="later data, instead of the run's own")
    _add_time_flag(parser)
    parser.add_argument("--examples", metavar="FILE", help="with a database, a table of ids and times")
    parser.add_argument("-o", "--output", metavar="FILE", help=f"{formats} (default: print CSV)")
    _add_read_options(parser)


def _add_job_arguments(parser: argparse.ArgumentParser) -> None:
    from tfmarkov.settings import SETTING_SPECS

    parser.add_argument("--config", metavar="FILE", help="a TOML file of settings; flags override it")
    parser.add_argument("--out", metavar="DIR", help="the output directory")
    group = parser.add_argument_group("settings (their defaults depend on the data)")
    for name, spec in SETTING_SPECS.items():
        options = _get_flag_options(name, spec.constraint.dtype)
        if isinstance(spec.constraint, Choice):
            options["metavar"] = "|".join(spec.constraint.values)
        group.add_argument(_get_flag(name), help=spec.help.replace("%", "%%"), **options)
    _add_data_arguments(parser)


def _add_read_options(parser: argparse.ArgumentParser) -> None:
    from tfmarkov.readers.options import ReadOptions

    group = parser.add_argument_group("reading DATA")
    annotations = typing.get_type_hints(ReadOptions)
    for field in dataclasses.fields(ReadOptions):
        annotation = annotations[field.name]
        if typing.get_origin(annotation) is tuple:
            options: JSONObject = {"action": "append", "metavar": "NAME"}
        else:
            options = _get_flag_options(field.name, (typing.get_args(annotation) or [annotation])[0])
        group.add_argument(_get_flag(field.name), help=field.metadata["help"].replace("%", "%%"), **options)


def _get_flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"


def _get_flag_options(name: str, value_type: type) -> JSONObject:
    if value_type is bool:
        return {"action": argparse.BooleanOptionalAction}
    return {"type": value_type if value_type in (int, float) else str, "metavar": name.split("_")[-1].upper()}


COMMAND_ARGUMENTS: dict[str, tuple[str, Callable[[argparse.ArgumentParser], None]]] = {
    "train": ("train a model and score it", _add_train_arguments),
    "tune": ("search settings on validation data, and train the best", _add_tune_arguments),
    "depth": ("score the plain, chain and equilibrium models at several depths", _add_depth_arguments),
    "inspect": ("describe a graph or a database", _add_inspect_arguments),
    "predict": ("write a run's predictions: classes, numbers, or new links", _add_predict_arguments),
    "embed": ("write each node's embedding", _add_embed_arguments),
    "explain": (
        "list the nodes, edges and relations that contribute most to a prediction",
        _add_explain_arguments,
    ),
    "serve": ("serve a run's SavedModel over HTTP", _add_serve_arguments),
}
