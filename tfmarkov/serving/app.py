"""Assembles the ASGI application."""

import asyncio
import contextlib
from collections.abc import AsyncIterator
from pathlib import Path

from starlette.applications import Starlette

from tfmarkov.serving.endpoints import Endpoints
from tfmarkov.serving.error_responses import HANDLED_EXCEPTIONS, build_error_response
from tfmarkov.serving.repository import ModelRepository


def create_app(
    run_directory: Path, *, max_body_bytes: int = 2**30, poll_interval_seconds: float = 1.0
) -> Starlette:
    """Loads the newest SavedModel of a run and returns the ASGI application that serves it.

    Args:
        run_directory: a directory that contains `serving/N`.
        max_body_bytes: a larger request body gets status 413.
        poll_interval_seconds: the time between checks for a new version.

    Raises:
        InputError: if `run_directory` has no loadable SavedModel.
    """
    repository = ModelRepository(Path(run_directory))

    @contextlib.asynccontextmanager
    async def run_polling_task(app: Starlette) -> AsyncIterator[None]:
        async with asyncio.TaskGroup() as tasks:
            polling_task = tasks.create_task(repository.poll_versions(poll_interval_seconds))
            yield
            polling_task.cancel()

    return Starlette(
        routes=Endpoints(repository, max_body_bytes).build_routes(),
        exception_handlers=dict.fromkeys(HANDLED_EXCEPTIONS, build_error_response),
        lifespan=run_polling_task,
    )
