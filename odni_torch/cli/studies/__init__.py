"""One module per kind of study, each with a function `run(table, config, files, output, compute)`.

`table` is the config without its `study` key, and `config` what the user called it. A flag of `odni run` applies
to the studies whose `run` has a further parameter of that name.
"""
