"""Which language each post is in, and whether all of it is English."""

from upstander.text.languages.identifier import CODES as CODES  # FORWARD
