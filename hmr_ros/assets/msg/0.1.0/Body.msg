# One person. Metres and radians, in the frame of the array's header.
string id

# Passed to smplx.SMPL as they are, these give the mesh.
float64[3] global_orient
float64[69] body_pose
float64[10] betas
float64[3] transl

geometry_msgs/Point[24] joints        # SMPL's.
geometry_msgs/Point[17] keypoints     # COCO's.
geometry_msgs/Vector3[24] velocities  # Of the joints.
float64[216] covariance               # 24 x 3 x 3: of each joint's position.

bool predicted      # No camera saw the person in this frame.
float64 confidence  # From 0 to 1.
string[] cameras    # Those that saw the person, as the `cameras` parameter names them.

Evidence evidence   # Filled on bodies_raw only.
