"""`localfit demo`: the whole product once, on generated data or a user's own."""
