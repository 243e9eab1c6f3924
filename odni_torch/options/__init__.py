"""Frozen option classes, declared once for Python, flags and TOML. Nothing here loads torch or pandas."""
