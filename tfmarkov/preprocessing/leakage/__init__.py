"""Detection and removal of label leaks. Only training labels are read."""

from tfmarkov.preprocessing.leakage.attributes import find_leaking_attributes
from tfmarkov.preprocessing.leakage.class_paths import find_class_paths
from tfmarkov.preprocessing.leakage.duplicates import find_duplicate_representatives

__all__ = ["find_class_paths", "find_duplicate_representatives", "find_leaking_attributes"]
