"""Read CSV files as people and programs save them, and write CSV that reads back exactly."""
