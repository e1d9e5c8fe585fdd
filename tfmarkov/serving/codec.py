"""The interface between an inference protocol and the model."""

from collections.abc import Callable
from dataclasses import dataclass

from tfmarkov.serving.signatures import ModelSchema, Tensors


@dataclass(frozen=True)
class DecodedRequest:
    """A validated request. It can be pickled, so that a worker process can decode and encode it.

    Attributes:
        signature_name: the signature to call.
        inputs: arrays that match the signature's dtypes and shapes.
        encode_response: converts the signature's outputs to the response body.
    """

    signature_name: str
    inputs: Tensors
    encode_response: Callable[[Tensors], bytes]


type RequestDecoder = Callable[[bytes | bytearray, ModelSchema], DecodedRequest]
