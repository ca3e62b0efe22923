"""A policy: reading its file, finding its terms in posts, and applying it to a model.

`parser` reads the file. `terms` gives each term a skeleton that no disguise changes, and `index`
finds the stretches of posts that have one. `spelling` and `boundaries` check each of those,
`matcher` resolves overlaps and takes out allowed terms, and `applied` adds the thresholds.
"""
