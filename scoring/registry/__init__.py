"""Published models in Redis: storing them, loading a named one, and following the live one."""
