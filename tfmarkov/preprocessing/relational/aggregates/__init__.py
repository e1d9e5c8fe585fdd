"""Point-in-time aggregates along foreign keys: the columns that trees see of a database.

An example at time t sees only rows dated up to t, on every hop. Its aggregates depend neither on later rows
nor on the other examples, not even in their rounding.
"""

from tfmarkov.preprocessing.relational.aggregates.computation import compute_aggregates
from tfmarkov.preprocessing.relational.aggregates.naming import Feature, list_features
from tfmarkov.preprocessing.relational.aggregates.planning import plan_aggregates

__all__ = ["Feature", "compute_aggregates", "list_features", "plan_aggregates"]
