"""Counts each language's words and letters, and writes the model."""

import numpy as np

from starter.languages.counting import foreign_insults, word_shares
from starter.languages.letters import letter_arrays
from starter.languages.packing import word_arrays
from upstander.text.languages.model import MODEL_FILE


def main() -> None:
    languages = word_shares()
    words = word_arrays(languages, foreign_insults(languages))
    np.savez_compressed(MODEL_FILE, **words, **letter_arrays(languages))
    print(f"{MODEL_FILE.name}: {MODEL_FILE.stat().st_size / 1e6:.2f} MB")


if __name__ == "__main__":
    main()
