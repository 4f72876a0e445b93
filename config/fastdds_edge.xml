<?xml version="1.0" encoding="UTF-8"?>
<!-- For an encoder node. Shared memory as in fastdds.xml; datagrams that fit one packet, so that a lost
     packet costs only itself; and quick heartbeats, so that it is sent again before its frame has gone. -->
<profiles xmlns="http://www.eprosima.com/XMLSchemas/fastRTPS_Profiles">
  <transport_descriptors>
    <transport_descriptor>
      <transport_id>hmr_images</transport_id>
      <type>SHM</type>
      <segment_size>134217728</segment_size>
      <maxMessageSize>8388608</maxMessageSize>
    </transport_descriptor>
  </transport_descriptors>
  <participant profile_name="hmr_edge" is_default_profile="true">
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
      <propertiesPolicy>
        <properties>
          <property>
            <name>fastdds.max_message_size</name>
            <value>1400</value>
          </property>
        </properties>
      </propertiesPolicy>
    </rtps>
  </participant>
  <data_writer profile_name="hmr_edge_writer" is_default_profile="true">
    <historyMemoryPolicy>PREALLOCATED_WITH_REALLOC</historyMemoryPolicy>
    <times>
      <heartbeatPeriod>
        <sec>0</sec>
        <nanosec>15000000</nanosec>
      </heartbeatPeriod>
      <nackResponseDelay>
        <sec>0</sec>
        <nanosec>1000000</nanosec>
      </nackResponseDelay>
    </times>
  </data_writer>
</profiles>
