"""Stages that look along the stream."""

from ._reducers import count, first, last, std, var

__all__ = ["count", "first", "last", "std", "var"]
