"""The graph's nodes, one file each, and the `Step` that they all work on."""
