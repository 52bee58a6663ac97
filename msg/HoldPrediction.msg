# The vote on one candidate grasp.

float64 probability       # That it holds.
float64 uncertainty       # The standard deviation of that estimate.
float64 optimistic        # The probability if what is untried turns out well. Rank by it to explore.
bool holds                # Familiar, likelier to hold than to slip, and the voters say so too.
bool familiar
float64 distance          # To the nearest stored grasp, beyond noise, in units of the limit.
float64 limit             # The largest distance that is familiar.
string blame              # If unfamiliar, the feature that differs most.
float64 effective_voters  # (sum of weights)^2 / sum of squared weights.
string[] voter_ids        # UUIDs of the 15 stored outcomes that weigh most, heaviest first.
