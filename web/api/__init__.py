"""`upstander serve`: our own API, Perspective's and OpenAI's, on one scorer."""
