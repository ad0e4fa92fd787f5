"""What works within an item. Importing these modules gives NumPy's functions their meanings for signals."""

from . import _axes, _indexing, _transforms  # noqa: F401
from ._products import cov

__all__ = ["cov"]
