"""The interface of a reader."""

from typing import Any, Protocol

from tfmarkov.readers.context import ReadContext
from tfmarkov.readers.options import ReadOptions
from tfmarkov.readers.raw_dataset import RawDataset


class Reader(Protocol):
    """Reads one format. To add a reader, implement this protocol and list it in `registry.READERS`.

    Attributes:
        format_name: The value of `graph.source["format"]`.
        suffixes: The file extensions of the format, for error messages.
        option_names: The format-specific `ReadOptions` that the reader uses. `load` refuses the others.
    """

    @property
    def format_name(self) -> str: ...

    @property
    def suffixes(self) -> tuple[str, ...]: ...

    @property
    def option_names(self) -> tuple[str, ...]: ...

    def can_read(self, source: object) -> bool:
        """Return whether `source`, an absolute `Path` or an object in memory, has this format."""
        ...

    def read_dataset(self, source: Any, options: ReadOptions, context: ReadContext) -> RawDataset:
        """Read a source for which `can_read` is true. Each reader narrows the type of `source`.

        Raises:
            InputError: If the source is invalid or ambiguous.
        """
        ...
