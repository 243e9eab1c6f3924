"""One module per kind of study, each with a function `run(table, config, files, out, compute)`.

`table` is the config without its `study` key. A flag of `odni run` applies to the studies whose `run` has a
further parameter of that name.
"""
