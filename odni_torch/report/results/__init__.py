"""One module per kind of result.

Each has `FIGURES`, from a name to a function of the result that gives a chart, or None where the result has
nothing to show; and `page(result)`. A function's further parameters are the choices that users may pass.
"""
