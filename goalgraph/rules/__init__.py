"""The goal record and every decision about it: pure functions, with no I/O and no LangGraph."""
