"""Outcomes into and out of a store: tables, merging and pruning."""
