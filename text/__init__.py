"""Text to words, for models and the policy alike. A post goes through the folders in this order.

- `normalising` undoes markup, wrong encodings and odd layout, which gives what a reader sees.
- `words` cuts that into words, each with its span in the post.
- `disguises` reads the few words that are disguised, such as "l0ser" and "youidiot".
- `languages` says which language the words are in.

All of them share `characters`, the word lists in `vocabulary`, and Numba's part in `kernels`.
"""
