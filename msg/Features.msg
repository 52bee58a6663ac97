# Named numbers, in any order.

string[] names
float64[] values  # One for each name, in SI units.
