"""Counting what happened to a file's rows, to tell the user."""

from collections import Counter, defaultdict

_PLACES_SHOWN = 3


class Tally:
    """Each event is a sentence with `{rows}` in it.

    >>> tally = Tally("line")
    >>> tally.add("Left out {rows} with no text", 4)
    >>> tally.notes()
    ['Left out 1 row with no text (line 4).']
    """

    def __init__(self, place_is: str) -> None:
        self._place_is = place_is
        self._counts: Counter[str] = Counter()
        self._places: defaultdict[str, list[int]] = defaultdict(list)

    def add(self, event: str, place: int) -> None:
        self._counts[event] += 1
        if self._counts[event] <= _PLACES_SHOWN:
            self._places[event].append(place)

    def notes(self) -> list[str]:
        events = sorted(self._counts, key=lambda event: self._places[event][0])
        return [self._note(event, self._counts[event]) for event in events]

    def _note(self, event: str, count: int) -> str:
        places = ", ".join(map(str, self._places[event])) + ", …" * (count > _PLACES_SHOWN)
        sentence = event.format(rows=f"{count:,} row{'s' * (count > 1)}")
        return f"{sentence} ({self._place_is} {places})."
