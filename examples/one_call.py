"""One goal in the current folder. Set GOALGRAPH_MODEL and your key first."""

from goalgraph import goal

result = goal("Write CHANGES.md from the git log", checks=["test -s CHANGES.md"], max_turns=5)
print(result.status, result.reply)
