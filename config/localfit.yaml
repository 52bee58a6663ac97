# Parameters for the three nodes, in any namespace. The values shown are the defaults.
# Copy this file, change what you need, and pass it to the launch file as params_file.
# Changing a value under grasp_memory also makes the launch start that node.
# docs/reference.md gives each parameter's range, and says which can be set while running.

/**/grasp_memory:
  ros__parameters:
    # One SQLite file. Empty means $ROS_HOME/localfit/<namespace>/grasps.db.
    store: ""

    # franka_hand, robotiq_2f85 or a YAML file. The store then takes point clouds, not features.
    hand: ""

    # These apply only when the store is created. An existing store keeps its own.
    object_features: [length, width, height]
    # grasp_features: [force]   # besides the pose and the opening
    gripper: ""
    link: ""                    # the link that grasp poses place
    approach_axis: "z"          # that link's axis that points at the object; keep the quotes
    half_turn_symmetric: false  # true for a parallel gripper
    object_tolerance: 0.05      # camera noise, as a share of each feature

/**/friction_correction:
  ros__parameters:
    model: ""                   # from `localfit fit friction`
    timeout: 0.1                # s; a silent input is stale after this, and the correction is zero
    start_enabled: true
    gains: [1.0]                # one for all joints, or one for each in the model's order
    assist: 0.0                 # hand guiding: the share of friction to cancel with no reference
    correct_gravity: auto       # true if the controller's gravity torque is that of the fitted URDF
    ff_velocity_scale: [0.0]    # the trajectory controller's, so that it is not added again
    ramp_time: 0.5              # s in which a gain, or holding torque, comes or goes
    gate_scales_correction: false
    controller_state_topic: ""  # such as joint_trajectory_controller/controller_state
    add_rigid_body: false       # true only if neither the controller nor the arm adds gravity

    learn: false                # go on learning from measured effort while the arm moves
    learned_folder: ""          # empty means $ROS_HOME/localfit/<namespace>
    checkpoint_period: 60.0     # s between saves of what is learned; 0 means only on ~/save

    # The model has its own values for these, from its data and the URDF.
    # max_torque: [20.0]        # N m
    # max_rate: [500.0]         # N m/s
    # dead_band: [0.02]         # rad/s

    # One joint's own value for any of the lists above.
    # joints:
    #   elbow: {gain: 0.5, max_torque: 8.0}

/**/distance_gate:
  ros__parameters:
    model: ""                   # from `localfit fit gate`
    timeout: 0.1                # s; a silent input is unfamiliar after this
    limit: 0.0                  # rad for joints; 0 means the limit calibrated from the data
    frame: ""                   # of the poses that were fitted; empty means that of the first
    hysteresis: 0.2             # share of the limit to come back inside before it is familiar
