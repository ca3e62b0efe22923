"""The commonest changes to a policy, from plain boxes, for a lead who would not write TOML."""

from collections.abc import Mapping, Sequence

import tomlkit

from upstander.schemas.classes import class_key

THRESHOLD = "threshold:"  # and then a class, as the name of a box


def amended(text: str, boxes: Mapping[str, str], classes: Sequence[str]) -> str:
    r"""`text` must be a valid policy, and keeps its notes. The result is yet to be checked.

    >>> boxes = {"block": " zorblax ", "threshold:insult": "0,5"}
    >>> print(amended('block = ["a"] # ours\n', boxes, ["insult"]).strip())
    block = ["a", "zorblax"] # ours
    <BLANKLINE>
    [thresholds]
    insult = 0.5
    """
    given = {name: value.strip() for name, value in boxes.items() if value.strip()}
    terms = {kind: given[kind] for kind in ("allow", "block") if kind in given}
    thresholds = {name: given[THRESHOLD + name] for name in classes if THRESHOLD + name in given}
    if not (terms or thresholds):
        return text
    document = tomlkit.parse(text.removeprefix("\ufeff"))
    for kind, lines in terms.items():
        known = document.setdefault(kind, [])
        for term in filter(None, map(str.strip, lines.splitlines())):
            if term not in known:
                known.append(term)
    for name, typed in thresholds.items():
        table = document.setdefault("thresholds", {})
        written = next((key for key in table if class_key(key) == class_key(name)), name)
        table[written] = _threshold(typed)
    return tomlkit.dumps(document)


def _threshold(typed: str) -> float | str:
    try:
        return float(typed.replace(",", "."))
    except ValueError:
        return typed.casefold()
