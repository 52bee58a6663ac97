"""From one point cloud to ranked grasps. Geometry proposes, and memory decides."""
