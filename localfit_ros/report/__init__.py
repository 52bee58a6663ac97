"""Whether a model deserves trust: in words for the terminal, and as a page with plots."""
