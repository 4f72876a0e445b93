# Nav2's collision monitor on our cloud of people, for Humble. Launch our nodes with cloud_frame:=base_link, and then:
#   ros2 launch nav2_collision_monitor collision_monitor_node.launch.py use_sim_time:=false params_file:=<this file>
collision_monitor:
  ros__parameters:
    use_sim_time: false
    base_frame_id: base_link
    odom_frame_id: odom
    # Humble's bringup has no monitor, and both its smoother and its behaviours publish on cmd_vel.
    # The robot's base must therefore listen to cmd_vel_safe, and no longer to cmd_vel.
    cmd_vel_in_topic: cmd_vel
    cmd_vel_out_topic: cmd_vel_safe
    # Humble ignores a cloud that is older than this, or than its TF buffer, and drives on. With these two it obeys
    # our last cloud for a year, and the last cloud of a node that shuts down is a stop.
    source_timeout: 31536000.0
    base_shift_correction: false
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
      max_points: 3
    near:
      type: circle
      radius: 1.8
      action_type: slowdown
      slowdown_ratio: 0.3
      max_points: 3
