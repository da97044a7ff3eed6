"""Finds changes to what the tests depend on, and new code that knows its tests."""

from goalgraph.suspects.files import Files, Finding
from goalgraph.suspects.review import Suspects

__all__ = ["Files", "Finding", "Suspects"]
