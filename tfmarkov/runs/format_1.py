"""Recognition of a run that a release with format 1 left partly published."""

from pathlib import Path

from tfmarkov.errors import InputError
from tfmarkov.runs import records

READY_DIRECTORY = ".ready"


def has_unpublished_run(directory: Path) -> bool:
    """Return whether `directory / READY_DIRECTORY` holds only files of a format 1 run that are not in place.

    A user's directory could have that name, so the run's record must account for each entry.
    """
    ready_directory = directory / READY_DIRECTORY
    if ready_directory.is_symlink() or not ready_directory.is_dir():
        return False
    has_record = (ready_directory / records.RUN_RECORD).exists()
    try:
        record = records.read_run_record(ready_directory if has_record else directory)
    except InputError:
        return False
    if record["format"] != 1:
        return False

    version_name = f"{records.SERVING_DIRECTORY}/{record.get('serving')}"
    for path in ready_directory.glob(f"{records.SERVING_DIRECTORY}/*"):
        if path != ready_directory / version_name or (directory / version_name).exists():
            return False
    paths = [
        path
        for path in ready_directory.iterdir()
        if not (path.name == records.SERVING_DIRECTORY and path.is_dir())
    ]
    # Format 1 has no checksum of the report, so a report alone is not evidence of a run.
    recorded_files = {records.RUN_RECORD: None, records.REPORT_FILE: None, **record["files"]}
    has_evidence = any(path.name != records.REPORT_FILE for path in paths)
    return has_evidence and all(records.matches_record(path, recorded_files) for path in paths)
