# The vote on one candidate grasp.

float64 probability       # That it holds.
bool holds                # Familiar, and more likely to hold than to slip.
bool familiar
float64 distance          # To the nearest stored grasp, in standardised units.
float64 limit             # The largest distance that is familiar.
string blame              # If unfamiliar, the feature that differs most.
float64 effective_voters  # (sum of weights)^2 / sum of squared weights.
string[] voter_ids        # UUIDs of the stored outcomes that voted, nearest first.
