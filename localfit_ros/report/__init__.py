"""Reports on how well a model fits: as text for the terminal, and as an HTML page with plots."""
