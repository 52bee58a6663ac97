"""A Gazebo simulation that fits an arm's joint friction, and then tests the friction node on it."""
