"""`localfit demo`, which runs all three nodes once, on generated data or on the user's own."""
