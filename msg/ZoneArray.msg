# It comes with each frame, and five times a second while no camera can see. Treat silence as a fault.
std_msgs/Header header  # The frame's stamp, and the bodies' TF frame.
Zone[] zones            # In the order of the zones file.
