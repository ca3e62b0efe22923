"""How many numbers a vector operation takes at a time."""

LANES = 8
