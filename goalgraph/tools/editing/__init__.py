"""What `write` and `edit` do with text: keep its form, replace parts of it, and show what happened."""
