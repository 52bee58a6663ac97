# The Robotiq 2F-85, as boxes around the shapes in robotiq_description. Sizes are in metres.
# Its tips move 14 mm forward as it closes. These are the closed tips, which keeps them off the table.
link: robotiq_85_base_link
max_opening: 0.085
finger_length: 0.052      # from the inner knuckles to the tips
finger_width: 0.028
finger_thickness: 0.032   # along the closing axis
palm: [0.153, 0.075, 0.115]
fingertip: 0.163          # from the link's origin to the tips, along its z
closing_axis: x
