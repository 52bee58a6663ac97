"""The three nodes. Each converts a message, makes one call, and publishes."""
