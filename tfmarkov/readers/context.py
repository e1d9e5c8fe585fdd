"""The state that the readers and preprocessing steps of one `load` call share."""

from dataclasses import dataclass, field
from pathlib import Path

from tfmarkov.data import Graph
from tfmarkov.files import JSONObject, compute_checksum


@dataclass
class ReadContext:
    """The `like` graph, and the entries of `Graph.source` that accumulate during a read."""

    like: Graph | None = None
    notes: list[str] = field(default_factory=list)
    checksums: dict[str, str] = field(default_factory=dict)
    paths: list[str] = field(default_factory=list)
    removed: list[str] = field(default_factory=list)
    missing: list[str] = field(default_factory=list)
    duplicates: dict[str, str] = field(default_factory=dict)
    formats: dict[str, JSONObject] = field(default_factory=dict)  # number and date formats, by table
    used_options: set[str] = field(default_factory=set)  # the table options that have taken effect
    dropped_columns: list[str] = field(default_factory=list)  # the table columns that `drop` has matched

    def get_earlier_formats(self, table_key: str) -> JSONObject:
        """Return the entry of `formats` that the `like` graph recorded for a table."""
        return {} if self.like is None else self.like.source.get("formats", {}).get(table_key, {})

    def record_file(self, path: Path) -> None:
        """Record the path and checksum of an input file."""
        if str(path.absolute()) in self.paths:
            return
        checksum = compute_checksum(path)
        is_name_taken = self.checksums.get(path.name, checksum) != checksum
        self.checksums[str(path) if is_name_taken else path.name] = checksum
        self.paths.append(str(path.absolute()))

    def to_provenance(self) -> JSONObject:
        """Return the accumulated entries of `Graph.source`."""
        return {
            "notes": list(dict.fromkeys(self.notes)),
            "checksums": self.checksums,
            "paths": self.paths,
            "removed": sorted(set(self.removed)),
            "missing": self.missing,
            "duplicates": self.duplicates,
            "formats": self.formats,
        }
