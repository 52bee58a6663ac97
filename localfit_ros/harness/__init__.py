"""The shipped nodes in processes of their own, for the demo, the simulations and the tests."""
