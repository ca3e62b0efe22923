"""Which language each post is in, and whether all of it is English."""
