"""The `inspect` command."""

from pathlib import Path

import tfmarkov
from tfmarkov.cli.common import log_messages, select_read_options
from tfmarkov.data import Graph
from tfmarkov.errors import InputError
from tfmarkov.files import JSONObject, encode_json
from tfmarkov.preprocessing.summary import describe_graph, format_description
from tfmarkov.readers.relational.detection import is_database


def run_inspect(options: JSONObject) -> None:
    """Run `tfmarkov inspect`."""
    if is_database(options["data"]):
        description, text = _describe_database(options)
    elif "write_manifest" in options:
        raise InputError("--write-manifest saves the schema of a database, and DATA is a graph.")
    else:
        description = describe_graph(tfmarkov.load(options["data"], **select_read_options(options)))
        text = format_description(description)
    print(encode_json(description) if options["json"] else text)


def _describe_database(options: JSONObject) -> tuple[JSONObject, str]:
    """Return the schema and, if there are labels, the description of the examples, as JSON and as text."""
    from tfmarkov.preprocessing.pipeline import read_source  # imports pandas
    from tfmarkov.preprocessing.relational.pipeline import build_example_graph
    from tfmarkov.readers.relational.description import describe_database, format_database
    from tfmarkov.readers.relational.manifest import write_manifest

    source = read_source(options["data"], select_read_options(options), None)
    assert not isinstance(source, Graph)
    if "write_manifest" in options:
        write_manifest(source.database, options["data"], Path(options["write_manifest"]), source.options)
        log_messages(f"Saved the manifest in {options['write_manifest']}.")
    schema = describe_database(source.database)
    if source.has_labels:
        description = describe_graph(build_example_graph(source))
        text = format_description(description)
    else:
        description = {"notes": source.context.to_provenance()["notes"]}
        text = "\n  ".join(["Notes", *description["notes"]]) if description["notes"] else ""
    return schema | description, f"{format_database(schema)}\n\n{text}".rstrip()
