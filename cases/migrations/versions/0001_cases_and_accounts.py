"""The first revision. A new database is made from `tables.py`, so none is upgraded to this."""

revision = "0001"
down_revision = None
