# What an encoder node made of one image. Internal: it may change in any release.
std_msgs/Header header  # The image's stamp, and the world frame.
float32 held            # Seconds from its arrival to this message, which must not pass for an error of the clock.
float32 changed         # The share of the image that changed since the last. It tells a wrong clock from a slow link.
string camera_frame
uint32[2] size
float64[9] matrix
float64[] distortion
string distortion_model
float64[16] pose  # From the world to the camera.
string fault      # Why the image is of no use, if it is not.
Look[] looks
PersonBox[] boxes
