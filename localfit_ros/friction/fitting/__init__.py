"""From raw logs to a friction model, offline."""
