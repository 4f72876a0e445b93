# ros2 launch hmr_ros hmr.launch.py params_file:=my_copy.yaml

/**/fusion:
  ros__parameters:
    # The TF frame of the bodies. On a mobile robot, `odom`.
    world_frame: "world"
    # A calibration file, in place of CameraInfo and TF.
    calibration: ""
    # The unit of `calibration`, if its format has none: m, cm or mm.
    calibration_unit: ""
    # Configure and activate the node at once. Turn it off for a lifecycle manager.
    autostart: true
    # Ids are this and a number. Give each instance of the nodes its own.
    id_prefix: "p"
    # Image topics, or namespaces with one colour image topic under each.
    cameras: ["/left", "/right"]
    # Publish the poses in `calibration` as static TF, where TF lacks them.
    publish_cameras: false
    # Subscribe to an `encoder` node for each camera, in place of its images.
    edges: false
    # Whether the images are rectified. With `auto`, those whose topic has the word `rect` or `rectified`. (auto, all, none)
    rectified: "auto"
    # How images are grouped. `quorum` goes on without a missing camera. The others need them all. (quorum, approximate, exact)
    sync: "quorum"
    # Seconds that a frame waits for a camera. With `approximate`, the slop. (0.0 to 10.0)
    sync_wait: 0.25
    # Seconds that a frame waits for a moving camera's transform. (0.0 to 10.0)
    tf_wait: 0.1
    # An SMPL .pkl or .npz file, in place of the shipped body.
    body_model: ""
    # A folder from `adapt` or `train`, in place of the shipped weights.
    weights: ""
    # Where the networks run. (auto, cpu, cuda, tensorrt, torch)
    device: "auto"
    # The most cameras in which the image network runs for one person in one frame. `thorough` ignores it. (1 to 64)
    views: 4
    # The most people tracked at once. (1 to 32)
    people: 20
    # Ignore the cameras' poses. Bodies are then in the first camera's frame.
    no_calibration: false
    # Run the whole estimator on every camera in every frame. It is more exact, and on a CPU about half as fast. By default it is on with a GPU, and off without.
    thorough: ""
    # Seconds for which a person who is lost inside the watched space is still reported, as predicted. (0.0 to 3600.0)
    hold_s: 5.0
    # Seconds for which an id waits for its person to return. (0.0 to 86400.0)
    id_memory_s: 120.0
    # Use each camera's aligned depth image. By default it is used wherever there is one.
    depth: ""
    # The floor's z in the world frame, in metres. By default it is learned from people's feet.
    floor: ""
    # A YAML file of zones to watch and to ignore, and of masks.
    zones: ""
    # Find each person's fingers, and correct the turn of their wrists.
    hands: false

/**/temporal:
  ros__parameters:
    # Configure and activate the node at once. Turn it off for a lifecycle manager.
    autostart: true
    # Ids are this and a number. Give each instance of the nodes its own.
    id_prefix: "p"
    # How many later frames the smoother waits for. More give steadier bodies, and more delay. (0 to 6)
    lag: 0
    # Publish each body's REP-155 frames.
    publish_tf: true
    # The robot's base frame. `hmr/cloud` is then in this frame, and stops the robot while the cameras cannot see.
    cloud_frame: ""
    # With `cloud_frame`, the cloud stops the robot once the newest frame is this many seconds old. (0.1 to 60.0)
    cloud_timeout: 0.7
    # While any one camera fails, the separation is zero, and the cloud in `cloud_frame` stops the robot.
    stop_unwatched: false
    # The robot's TF frames whose distance to people is published, each with any radius in metres, as in tool0:0.1.
    separation_frames: [""]
    # An SMPL .pkl or .npz file, in place of the shipped body.
    body_model: ""
    # A folder from `adapt` or `train`, in place of the shipped weights.
    weights: ""
    # Seconds ahead for which the joints are forecast. 0 is off. (0.0 to 0.5)
    forecast: 0.0
    # Smoothing: `causal` uses earlier frames only, and `full`, for recordings, also looks ahead. (off, causal)
    temporal: "causal"
