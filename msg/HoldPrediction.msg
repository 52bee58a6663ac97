# How likely one candidate grasp is to hold.

float64 probability       # The predicted success probability.
float64 uncertainty       # The standard deviation of that estimate.
float64 optimistic        # The probability plus an exploration bonus for uncertain grasps. Rank by it to explore.
bool holds                # True if it is familiar, and stored attempts show it likelier to hold than to slip.
bool familiar             # True if it is near the training data.
float64 distance          # The distance to the nearest stored grasp, less an allowance for noise, as a multiple of the limit.
float64 limit             # The largest distance that is familiar.
string blame              # If unfamiliar, the feature that differs most.
float64 effective_voters  # The effective number of stored attempts behind the probability.
string[] voter_ids        # UUIDs of the 15 stored attempts that weigh most, heaviest first.
