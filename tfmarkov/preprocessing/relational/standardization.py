"""`NumberEncoder` for arrays in which NaN is a missing value."""

from typing import cast

import numpy as np
import pandas as pd

from tfmarkov.files import JSONObject
from tfmarkov.preprocessing.columns.number import NumberEncoder
from tfmarkov.preprocessing.columns.registry import deserialize_encoder
from tfmarkov.readers.raw_dataset import RawColumn

MAX_MAGNITUDE = 4.0  # later data drifts, and linear models and networks would extrapolate without bound


def fit_standardization(name: str, values: np.ndarray) -> JSONObject:
    """Return the config of the encoder of `values`, which gives one feature."""
    present = values[np.isfinite(values)].astype(np.float64)
    column = RawColumn(np.arange(len(present)), pd.Series(present))
    return NumberEncoder(name).fit(column, len(present)).get_config()


def standardize_values(config: JSONObject, values: np.ndarray) -> np.ndarray:
    """Return the features of `values`. A missing value gives 0."""
    encoder = cast(NumberEncoder, deserialize_encoder(config))
    is_present = np.isfinite(values)
    features = np.zeros(len(values), np.float32)
    features[is_present] = encoder.encode_values(values[is_present].astype(np.float64))[0].clip(
        -MAX_MAGNITUDE, MAX_MAGNITUDE
    )
    return features
