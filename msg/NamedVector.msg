# A stamped sample for a gate that was fitted on columns.

std_msgs/Header header
Features features
