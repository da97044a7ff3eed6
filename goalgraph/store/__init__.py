"""Storage: the checkpointer, and a journal of what a checkpoint cannot hold."""
