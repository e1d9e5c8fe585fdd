"""Converts exceptions to the error body that both protocols specify: `{"error": message}`."""

from anyio import BrokenWorkerProcess
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response

from tfmarkov.errors import InputError

# Starlette logs the traceback of an exception that only the `Exception` entry matches.
HANDLED_EXCEPTIONS = (
    HTTPException,
    InputError,
    ClientDisconnect,
    MemoryError,
    OSError,
    BrokenWorkerProcess,
    Exception,
)


async def build_error_response(request: Request, error: Exception) -> Response:
    """Returns the status code and the message for `error`."""
    match error:
        case HTTPException():
            return JSONResponse({"error": error.detail}, error.status_code, error.headers)
        case InputError():
            status_code, message = 400, str(error)
        case ClientDisconnect():
            status_code, message = 400, "The client disconnected before the end of the request body."
        case MemoryError():
            status_code, message = 503, f"The server has too little memory for this request. {error}"
        case OSError():
            status_code, message = 503, f"The server cannot buffer this request: {error.strerror}."
        case BrokenWorkerProcess():
            status_code, message = 503, "The JSON worker process exited, possibly because memory ran out."
        case _:
            status_code, message = 500, "Internal server error; the server log has the traceback."
    return JSONResponse({"error": message}, status_code)
