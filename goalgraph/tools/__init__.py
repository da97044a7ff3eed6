"""What models can do. Each tool is a typed function; its docstring is what the model reads."""
