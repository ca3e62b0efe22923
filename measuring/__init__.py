"""Pure statistics, the same offline and live."""
