"""What the tests depend on, as opposed to what they exercise."""

from goalgraph.suspects import paths
from goalgraph.suspects.data import Data
from goalgraph.suspects.helpers import Helpers
from goalgraph.suspects.suite import Suite
from goalgraph.suspects.users import Users


class Dependencies:
    def __init__(self, suite: Suite, users: Users) -> None:
        self._data, self._helpers = Data(suite, users), Helpers(suite, users)
        self._known: dict[tuple[str, bool], str | None] = {}

    def why(self, path: str, is_new: bool) -> str | None:
        if (path, is_new) not in self._known:
            self._known[path, is_new] = self._find(path, is_new)
        return self._known[path, is_new]

    def _find(self, path: str, is_new: bool) -> str | None:
        if paths.is_code(path):
            return None if is_new else self._helpers.why(path)
        loader = self._data.loader(path, is_new)
        return f"data that {loader} loads" if loader else None
