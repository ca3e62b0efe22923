"""A policy: reading its file, finding its terms in posts, and applying it to a model.

`parser` reads the file. `terms` gives each term a skeleton that no disguise changes, and finds the
stretches of posts that have one. `spelling` checks each of those. `applied` resolves overlaps,
takes out allowed terms, and adds the thresholds.
"""
