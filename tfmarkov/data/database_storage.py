"""Storage of `DatabaseExamples` without pickle: arrays in `database.npz`, the rest in `database.json`."""

import json
from pathlib import Path

import numpy as np

from tfmarkov.data.database import Categories, Column, Database, DatabaseExamples, ForeignKey, Table
from tfmarkov.files import JSONObject


def save_examples(examples: DatabaseExamples, directory: Path) -> None:
    """Write `database.npz` and `database.json` to `directory`."""
    arrays = [examples.rows]

    def add_array(array: np.ndarray) -> int:
        arrays.append(array)
        return len(arrays) - 1

    def describe_column(column: Column) -> JSONObject:
        if not isinstance(column, Categories):
            return {"array": add_array(column)}
        return {"array": add_array(column.codes), "names": column.names.tolist(), "is_text": column.is_text}

    tables = [
        {
            "name": table.name,
            "row_count": table.row_count,
            "columns": {name: describe_column(column) for name, column in table.columns.items()},
            "primary_key": table.primary_key,
            "ids": None if table.ids is None else table.ids.tolist(),
            "foreign_keys": {
                name: {"parent": key.parent, "array": add_array(key.rows)}
                for name, key in table.foreign_keys.items()
            },
            "time_column": table.time_column,
            "times": None if table.times is None else add_array(table.times),
        }
        for table in examples.database.tables.values()
    ]
    record = {
        "entity": examples.entity,
        "plan": examples.plan,
        "target": examples.database.target,
        "tables": tables,
    }
    (directory / "database.json").write_text(json.dumps(record), encoding="utf-8")
    np.savez(directory / "database.npz", *arrays, allow_pickle=False)


def load_examples(directory: Path) -> DatabaseExamples | None:
    """Read the files that `save_examples` wrote to `directory`, if it has them."""
    if not (directory / "database.json").exists():
        return None
    record = json.loads((directory / "database.json").read_text(encoding="utf-8"))
    with np.load(directory / "database.npz", allow_pickle=False) as archive:
        arrays = [archive[f"arr_{index}"] for index in range(len(archive))]

    def restore_column(entry: JSONObject) -> Column:
        if "names" not in entry:
            return arrays[entry["array"]]
        return Categories(arrays[entry["array"]], np.array(entry["names"], object), entry["is_text"])

    tables = {
        entry["name"]: Table(
            entry["name"],
            entry["row_count"],
            {name: restore_column(column) for name, column in entry["columns"].items()},
            entry["primary_key"],
            None if entry["ids"] is None else np.array(entry["ids"], object),
            {
                name: ForeignKey(entry["name"], name, key["parent"], arrays[key["array"]])
                for name, key in entry["foreign_keys"].items()
            },
            entry["time_column"],
            None if entry["times"] is None else arrays[entry["times"]],
        )
        for entry in record["tables"]
    }
    return DatabaseExamples(Database(tables, record["target"]), record["entity"], arrays[0], record["plan"])
