from tests.readers.helpers import write_file  # noqa: F401
