"""One module per command, each with a function named `command`.

`odni --help` imports them all, so they import torch and pandas inside that function.
"""
