"""Text formats, one to a file. Readers yield plain strings and numbers."""
