"""Read CSV files in many dialects, and write CSV files that read back without loss."""
