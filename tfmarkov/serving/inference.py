"""Schedules inference so that a large request does not delay small ones."""

import asyncio
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING

from anyio import to_process

from tfmarkov.serving.codec import DecodedRequest, RequestDecoder
from tfmarkov.serving.signatures import ModelSchema

if TYPE_CHECKING:
    from tfmarkov.serving.saved_model import LoadedModel

# Either amount of JSON takes about 10 ms to process.
MAX_INLINE_BODY_BYTES = 2**20
_MAX_INLINE_OUTPUT_ELEMENTS = 2**17


class InferenceScheduler:
    """Calls TensorFlow in a thread, and processes large JSON bodies in a worker process.

    JSON parsers and serializers hold the GIL, so they would block the event loop even from a thread.
    Large requests run one at a time, which bounds their memory use and leaves threads for small ones.
    """

    def __init__(self) -> None:
        self._large_request_lock = asyncio.Lock()
        self._new_node_lock = asyncio.Lock()

    async def run_inference(self, model: LoadedModel, decode: RequestDecoder, body: bytearray) -> bytes:
        """Returns the response body for the request `body`, or raises `InputError`."""
        if len(body) <= MAX_INLINE_BODY_BYTES:
            request = decode(body, model.schema)
            outputs = await asyncio.to_thread(model.call_signature, request.signature_name, request.inputs)
        else:
            async with self._large_request_lock:
                request = await _decode_in_worker(decode, body, model.schema)
                outputs = await asyncio.to_thread(
                    model.call_signature, request.signature_name, request.inputs
                )
        if sum(array.size for array in outputs.values()) <= _MAX_INLINE_OUTPUT_ELEMENTS:
            return request.encode_response(outputs)
        return await to_process.run_sync(request.encode_response, outputs)

    async def predict_nodes(self, model: LoadedModel, body: bytearray) -> bytes:
        """Returns the response body for a request with new nodes, or raises `InputError`.

        These requests run one at a time: each computes the whole graph, and encoders need not be thread-safe.
        """
        async with self._new_node_lock:
            return await asyncio.to_thread(lambda: model.new_node_predictor.predict_nodes(body))


async def _decode_in_worker(decode: RequestDecoder, body: bytearray, schema: ModelSchema) -> DecodedRequest:
    """Passes `body` in a file: pickling would copy it while holding the GIL, which a file write releases."""
    with tempfile.TemporaryDirectory(prefix="tfmarkov-serve-") as directory:
        path = Path(directory, "body.json")
        await asyncio.to_thread(path.write_bytes, body)
        return await to_process.run_sync(_decode_file, decode, path, schema)


def _decode_file(decode: RequestDecoder, path: Path, schema: ModelSchema) -> DecodedRequest:
    body = path.read_bytes()
    path.unlink()  # Deleting a large file is slow, so it is done here and not on the event loop.
    return decode(body, schema)
