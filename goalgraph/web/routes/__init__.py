"""The JSON behind the page, one file a subject."""
