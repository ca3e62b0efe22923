"""From labelled files to bundles.

The steps, each a folder: `reading`, `preparing`, `features`, `fitting`, `evaluation`, `report`.
`training` and `comparing` run them. They share `data`, `recipes` and `models`.
"""
