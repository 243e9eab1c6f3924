"""The `odni` command: the only code that prints."""
