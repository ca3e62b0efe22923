"""The console's pages, by topic. `routes.py` gives their addresses, and who may use each."""
