"""Binds the socket and runs uvicorn."""

import contextlib
import logging
import logging.config
import socket
from pathlib import Path

import uvicorn
from uvicorn.config import LOGGING_CONFIG

from tfmarkov.errors import InputError
from tfmarkov.serving.app import create_app
from tfmarkov.serving.repository import find_versions

logger = logging.getLogger(__name__)

_SHUTDOWN_TIMEOUT_SECONDS = 30


def serve_run(run_directory: Path, host: str = "127.0.0.1", port: int = 8080) -> None:
    """Serves the newest SavedModel of a run over HTTP, until SIGINT or SIGTERM.

    A worker process imports the main module, so a script must call this function under
    `if __name__ == "__main__"`.

    Args:
        run_directory: a directory that contains `serving/N`.
        host: the address or host name to bind.
        port: the TCP port, or 0 for any free port. The log states the resulting URL.

    Raises:
        InputError: if `run_directory` has no loadable SavedModel, or the address cannot be bound.
    """
    find_versions(Path(run_directory))
    with _bind_socket(host, port) as listener, contextlib.suppress(KeyboardInterrupt):
        _configure_logging()
        config = uvicorn.Config(
            create_app(run_directory),
            log_config=None,
            log_level="warning",
            access_log=False,
            proxy_headers=False,
            ws="none",
            timeout_graceful_shutdown=_SHUTDOWN_TIMEOUT_SECONDS,
        )
        address, bound_port = listener.getsockname()[:2]
        logger.info("Listening on http://%s:%d", f"[{address}]" if ":" in address else address, bound_port)
        uvicorn.Server(config).run([listener])


def _bind_socket(host: str, port: int) -> socket.socket:
    if not host:
        raise InputError("host must be an address or a host name; received an empty string.")
    if not 0 <= port <= 65535:
        raise InputError(f"port must be between 0 and 65535; received {port}.")
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        )
    except (OSError, TypeError) as error:  # TypeError: the host name cannot be encoded.
        raise InputError(f"Cannot listen on host {host!r}, port {port}: {error}") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _configure_logging() -> None:
    package_logger = {"handlers": ["default"], "level": "INFO", "propagate": False}
    loggers = {**LOGGING_CONFIG["loggers"], "tfmarkov.serving": package_logger}
    logging.config.dictConfig({**LOGGING_CONFIG, "loggers": loggers})
