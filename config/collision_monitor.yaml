# Nav2's collision monitor on our cloud of people, for Jazzy and later. Humble has collision_monitor_humble.yaml.
# Merge this into the section of the same name in your Nav2 parameters. Launch our nodes with cloud_frame:=base_link.
collision_monitor:
  ros__parameters:
    base_frame_id: base_link
    odom_frame_id: odom
    cmd_vel_in_topic: cmd_vel_smoothed
    cmd_vel_out_topic: cmd_vel
    # If our temporal node dies, the robot stops after this many seconds. Keep it above our `cloud_timeout`.
    source_timeout: 1.0
    observation_sources: [people]
    people:
      type: pointcloud
      topic: /hmr/cloud
      min_height: -0.2
      max_height: 2.5
    polygons: [too_near, near]
    too_near:
      type: circle
      radius: 0.8
      action_type: stop
      min_points: 4
    near:
      type: circle
      radius: 1.8
      action_type: slowdown
      slowdown_ratio: 0.3
      min_points: 4
