# The people whom the encoder nodes should look for. Internal: it may change in any release.
std_msgs/Header header
WantedPerson[] people
