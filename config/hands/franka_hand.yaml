# The Franka Hand with its standard fingers, as boxes around the shapes in franka_description.
# Sizes are in metres.
link: fr3_hand            # panda_hand on a Panda; the poses are the same
max_opening: 0.08
finger_length: 0.046      # from the palm to the tips
finger_width: 0.022
finger_thickness: 0.026   # along the closing axis
palm: [0.064, 0.208, 0.093]
fingertip: 0.113          # from the link's origin to the tips, along its z
closing_axis: y
