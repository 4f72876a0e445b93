<?xml version="1.0" encoding="UTF-8"?>
<!-- As fastdds.xml, but images are asked for over UDP. A driver without a profile has too little shared memory for a
     raw image, whereas the size of a socket's buffer is ours to choose. -->
<profiles xmlns="http://www.eprosima.com/XMLSchemas/fastRTPS_Profiles">
  <transport_descriptors>
    <transport_descriptor>
      <transport_id>hmr_images</transport_id>
      <type>SHM</type>
      <segment_size>134217728</segment_size>
      <maxMessageSize>8388608</maxMessageSize>
    </transport_descriptor>
  </transport_descriptors>
  <participant profile_name="hmr" is_default_profile="true">
    <rtps>
      <!-- Nodes that start together often miss each other's first five announcements, and would then wait 3 s. -->
      <builtin>
        <discovery_config>
          <initialAnnouncements>
            <count>20</count>
            <period><sec>0</sec><nanosec>150000000</nanosec></period>
          </initialAnnouncements>
        </discovery_config>
      </builtin>
      <userTransports>
        <transport_id>hmr_images</transport_id>
      </userTransports>
    </rtps>
  </participant>
  <data_reader profile_name="hmr" is_default_profile="true">
    <unicastLocatorList>
      <locator><udpv4/></locator>
    </unicastLocatorList>
  </data_reader>
  <!-- ROS gives its own topic a port apart, and Fast DDS logs an error if that also has a locator. -->
  <data_reader profile_name="ros_discovery_info"/>
</profiles>
