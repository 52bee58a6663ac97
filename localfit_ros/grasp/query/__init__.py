"""Outcomes in memory, and what is asked of them: recall, the vote and drift."""
