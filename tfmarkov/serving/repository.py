"""Selects the version to serve among a run's `serving/N` directories."""

import asyncio
import logging
from pathlib import Path
from typing import TYPE_CHECKING

from tfmarkov.errors import InputError

if TYPE_CHECKING:
    from tfmarkov.serving.saved_model import LoadedModel

type Fingerprint = frozenset[tuple[Path, int, int]]

logger = logging.getLogger(__name__)


def find_versions(run_directory: Path) -> dict[int, Path]:
    """Returns the `serving/N` directories by version, newest first. Raises `InputError` if there is none."""
    versions = {int(path.name): path for path in run_directory.glob("serving/*/") if path.name.isdecimal()}
    if not versions:
        raise InputError(
            f"Expected a run directory with a SavedModel in serving/N; received {str(run_directory)!r}."
        )
    return dict(sorted(versions.items(), reverse=True))


class ModelRepository:
    """Holds the newest version that loads.

    Attributes:
        model: the current version. A reload replaces it in one assignment, and requests in progress
            keep their reference to the previous one.
    """

    def __init__(self, run_directory: Path) -> None:
        self._run_directory = run_directory
        self._attempts: dict[int, Fingerprint] = {}
        model = self._load_newest_version(current_version=None)
        if model is None:
            raise InputError(f"No version in {str(run_directory / 'serving')!r} is a loadable SavedModel.")
        self.model = model

    async def poll_versions(self, interval_seconds: float) -> None:
        """Reloads the model whenever the newest loadable version changes. Runs until it is cancelled."""
        while True:
            await asyncio.sleep(interval_seconds)
            try:
                model = await asyncio.to_thread(self._load_newest_version, self.model.schema.version)
            except InputError, OSError:
                continue  # The directory is being replaced; the current version is complete in memory.
            if model is not None:
                self.model = model

    def _load_newest_version(self, current_version: int | None) -> LoadedModel | None:
        versions = find_versions(self._run_directory)
        from tfmarkov.serving.saved_model import LoadedModel  # Deferred: TensorFlow takes seconds to import.

        for version, directory in versions.items():
            fingerprint = _compute_fingerprint(directory)
            if self._attempts.get(version) != fingerprint:
                self._attempts[version] = fingerprint
                try:
                    model = LoadedModel(directory, version)
                except Exception as error:  # A corrupt SavedModel raises many unrelated exception types.
                    logger.error("Cannot load version %d from %s: %s", version, directory, error)
                else:
                    if current_version is not None and current_version != version:
                        del self._attempts[current_version]  # Allows a rollback to that version.
                    logger.info("Loaded version %d from %s", version, directory)
                    return model
            if version == current_version:
                break
        return None


def _compute_fingerprint(directory: Path) -> Fingerprint:
    """Identifies the directory's contents, so that a version is loaded again only after they change."""
    statuses = {path: path.stat() for path in directory.rglob("*") if path.is_file()}
    return frozenset((path, status.st_size, status.st_mtime_ns) for path, status in statuses.items())
