# One person. Values are in metres and radians, in the frame of the array's header.
string id

# SMPL's parameters. Pass them unchanged to smplx.SMPL to get the mesh.
float64[3] global_orient
float64[69] body_pose
float64[10] betas
float64[3] transl

geometry_msgs/Point[24] joints        # SMPL's joints. The constants below are their indices.
geometry_msgs/Point[17] keypoints     # COCO's keypoints, on the same mesh.
geometry_msgs/Vector3[24] velocities  # The joints' velocities, in m/s.
float64[216] covariance               # 24 x 3 x 3: the covariance of each joint's position, in m^2.

bool predicted      # No camera saw the person in this frame. Treat them as present.
float64 confidence  # The probability that this is a real person.
string[] cameras    # The cameras that saw the person, as the `cameras` parameter names them.

Evidence evidence   # For the temporal node. It is filled on hmr/bodies_raw only.

bool coarse       # A person is there, but the pose is a placeholder. The covariance covers them.
float64 measured  # The stamp of the last image from which the pose was measured, in seconds.
bool[24] seen     # Some camera sees this joint.

# These are empty unless the parameter `forecast` or `hands` is set.
geometry_msgs/Point[] forecast_joints  # 24: where the joints are expected, `forecast` seconds after the stamp.
float64[] forecast_covariance          # 24 x 3 x 3.
geometry_msgs/Point[] hands            # 2 x 21: left, then right, in MediaPipe's order. NaN where unseen.

# Indices of `joints`, `velocities`, `covariance`, `seen` and the forecast.
uint8 PELVIS=0
uint8 LEFT_HIP=1
uint8 RIGHT_HIP=2
uint8 SPINE1=3
uint8 LEFT_KNEE=4
uint8 RIGHT_KNEE=5
uint8 SPINE2=6
uint8 LEFT_ANKLE=7
uint8 RIGHT_ANKLE=8
uint8 SPINE3=9
uint8 LEFT_FOOT=10
uint8 RIGHT_FOOT=11
uint8 NECK=12
uint8 LEFT_COLLAR=13
uint8 RIGHT_COLLAR=14
uint8 HEAD=15
uint8 LEFT_SHOULDER=16
uint8 RIGHT_SHOULDER=17
uint8 LEFT_ELBOW=18
uint8 RIGHT_ELBOW=19
uint8 LEFT_WRIST=20
uint8 RIGHT_WRIST=21
uint8 LEFT_HAND=22
uint8 RIGHT_HAND=23

# Indices of `keypoints`.
uint8 COCO_NOSE=0
uint8 COCO_LEFT_EYE=1
uint8 COCO_RIGHT_EYE=2
uint8 COCO_LEFT_EAR=3
uint8 COCO_RIGHT_EAR=4
uint8 COCO_LEFT_SHOULDER=5
uint8 COCO_RIGHT_SHOULDER=6
uint8 COCO_LEFT_ELBOW=7
uint8 COCO_RIGHT_ELBOW=8
uint8 COCO_LEFT_WRIST=9
uint8 COCO_RIGHT_WRIST=10
uint8 COCO_LEFT_HIP=11
uint8 COCO_RIGHT_HIP=12
uint8 COCO_LEFT_KNEE=13
uint8 COCO_RIGHT_KNEE=14
uint8 COCO_LEFT_ANKLE=15
uint8 COCO_RIGHT_ANKLE=16
