"""Moving grasp attempts into and out of a store: importing, exporting, merging and pruning.

Start at `transfer.py`. It reads each table, export or other store as a `Source`. `Pairing` finds
which of the source's attempts are stored already. `PendingImport` collects the changes, and writes
them in one transaction.
"""
