from .base import ColumnEncoder as ColumnEncoder
from .encoding import get_feature_names as get_feature_names
from .encoding import get_feature_slices as get_feature_slices
from .registry import ENCODERS as ENCODERS
from .registry import deserialize_encoder as deserialize_encoder
