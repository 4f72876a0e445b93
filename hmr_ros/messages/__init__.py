"""ROS messages, built the same way for rclpy and for bags."""
