# How far an input is from the distance gate's training data.

std_msgs/Header header  # The stamp of the input that this answers.
float64 distance        # To the nearest training point. Infinite if the input is invalid or missing.
float64 limit           # The largest distance that is familiar.
bool familiar
float64 trust           # 1 up to the limit, falling to 0 at 1.5 times the limit.
string blame            # The input that adds most to the distance. Empty if no input arrives.
