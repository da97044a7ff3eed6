"""Bringing the work of threads into the user's files, and taking it back."""
