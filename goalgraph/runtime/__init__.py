"""What exists only while a thread runs: its lease, its watcher, its models and its helper processes."""
