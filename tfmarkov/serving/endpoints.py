"""The HTTP routes of both protocols, and the route for new nodes."""

import importlib.metadata
from collections.abc import Awaitable, Callable
from functools import partial
from typing import TYPE_CHECKING

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from tfmarkov.serving import open_inference, tf_serving
from tfmarkov.serving.codec import RequestDecoder
from tfmarkov.serving.inference import MAX_INLINE_BODY_BYTES, InferenceScheduler
from tfmarkov.serving.repository import ModelRepository
from tfmarkov.serving.signatures import MODEL_NAME

if TYPE_CHECKING:
    from tfmarkov.serving.saved_model import LoadedModel


class Endpoints:
    """The request handlers for the model in `repository`."""

    def __init__(self, repository: ModelRepository, max_body_bytes: int) -> None:
        self._repository = repository
        self._max_body_bytes = max_body_bytes
        self._scheduler = InferenceScheduler()

    def build_routes(self) -> list[Route]:
        """Returns all routes. Each model route exists with and without `/versions/N`."""
        model_routes: list[tuple[str, str, str, Callable[[Request], Awaitable[Response]]]] = [
            ("POST", "/v2", "/infer", partial(self._run_inference, open_inference.decode_request)),
            ("POST", "/v1", ":predict", partial(self._run_inference, tf_serving.decode_request)),
            ("POST", "/v1", ":predict_nodes", self._predict_nodes),
            ("GET", "/v2", "/ready", self._get_v2_readiness),
            ("GET", "/v2", "", self._get_v2_metadata),
            ("GET", "/v1", "/metadata", self._get_v1_metadata),
            ("GET", "/v1", "", self._get_v1_status),
        ]
        return [
            *(
                Route(f"{prefix}/models/{{name}}{version}{suffix}", handler, methods=[method])
                for method, prefix, suffix, handler in model_routes
                for version in ("", "/versions/{version}")
            ),
            Route("/v2/health/live", _get_health),
            Route("/v2/health/ready", _get_health),
            Route("/v2", _get_server_metadata),
        ]

    async def _run_inference(self, decode: RequestDecoder, request: Request) -> Response:
        model = self._get_model(request)
        body = await _read_body(request, self._max_body_bytes)
        return Response(
            await self._scheduler.run_inference(model, decode, body), media_type="application/json"
        )

    async def _predict_nodes(self, request: Request) -> Response:
        model = self._get_model(request)
        body = await _read_body(request, min(self._max_body_bytes, MAX_INLINE_BODY_BYTES))
        return Response(await self._scheduler.predict_nodes(model, body), media_type="application/json")

    async def _get_v2_readiness(self, request: Request) -> Response:
        self._get_model(request)
        return JSONResponse({"name": MODEL_NAME, "ready": True})

    async def _get_v2_metadata(self, request: Request) -> Response:
        return JSONResponse(open_inference.build_model_metadata(self._get_model(request).schema))

    async def _get_v1_metadata(self, request: Request) -> Response:
        model = self._get_model(request)
        return JSONResponse(tf_serving.build_model_metadata(model.schema.version, model.signature_defs))

    async def _get_v1_status(self, request: Request) -> Response:
        return JSONResponse(tf_serving.build_model_status(self._get_model(request).schema.version))

    def _get_model(self, request: Request) -> LoadedModel:
        model = self._repository.model
        name = request.path_params["name"]
        if name != MODEL_NAME:
            raise HTTPException(404, f"The model name must be {MODEL_NAME!r}; received {name!r}.")
        loaded_version = str(model.schema.version)
        version = request.path_params.get("version", loaded_version)
        if version != loaded_version:
            raise HTTPException(404, f"The loaded version is {loaded_version}; received {version!r}.")
        return model


async def _read_body(request: Request, max_bytes: int) -> bytearray:
    # Starlette's `max_body_size` responds in plain text, and both protocols specify JSON errors.
    _check_body_size(int(request.headers.get("content-length", 0)), max_bytes)
    body = bytearray()
    async for chunk in request.stream():
        _check_body_size(len(body) + len(chunk), max_bytes)
        body += chunk
    return body


def _check_body_size(byte_count: int, max_bytes: int) -> None:
    if byte_count > max_bytes:
        raise HTTPException(413, f"The request body exceeds the limit of {max_bytes} bytes.")


async def _get_health(request: Request) -> Response:
    """The application exists only once a model is loaded, so it is ready whenever it is live."""
    return JSONResponse({"live": True, "ready": True})


async def _get_server_metadata(request: Request) -> Response:
    version = importlib.metadata.version("tfmarkov")
    return JSONResponse({"name": "tfmarkov", "version": version, "extensions": []})
