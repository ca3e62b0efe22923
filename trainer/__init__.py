"""From labelled files to bundles.

`reader` reads a file, and `preparation` checks it and makes a `dataset`. Then `fit` trains a
`recipe` from nothing, or `adaptation` builds on a base. `evaluation` measures the result, and
`report` shows it. `training` and `comparison` run these steps.
"""
