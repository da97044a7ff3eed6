"""The one graph that every surface drives."""
