"""The one way to a model: fit the context, reserve, send, retry, settle."""
