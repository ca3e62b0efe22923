"""Counts each language's words and letters, and writes the model."""

from starter.languages.counting import foreign_insults, word_shares
from starter.languages.letters import letter_arrays
from starter.languages.packing import word_arrays
from upstander.text.languages.identifier import save_identifier


def main() -> None:
    languages = word_shares()
    words = word_arrays(languages, foreign_insults(languages))
    path = save_identifier(words | letter_arrays(languages))
    print(f"Wrote {path.name} ({path.stat().st_size / 1e6:.2f} MB).")
    print(f"To use it, add {path.stem} to IDENTIFIERS in schemas/card.py.")


if __name__ == "__main__":
    main()
