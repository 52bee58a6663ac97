<?xml version="1.0"?>
<!-- A six-joint arm for the demo and the simulations. Link inertias include the gearboxes. -->
<robot name="localfit_arm">
  <link name="world"/>
  <joint name="mount" type="fixed"><parent link="world"/><child link="base"/></joint>
  <link name="base">
    <inertial><origin xyz="0 0 0.05"/><mass value="4"/>
      <inertia ixx="0.010" iyy="0.010" izz="0.013" ixy="0" ixz="0" iyz="0"/></inertial>
    <visual><origin xyz="0 0 0.05"/><geometry><cylinder radius="0.08" length="0.1"/></geometry>
      <material name="base"><color rgba="0.2 0.2 0.25 1"/></material></visual>
  </link>
  <joint name="pan" type="revolute">
    <parent link="base"/><child link="shoulder"/><origin xyz="0 0 0.1"/><axis xyz="0 0 1"/>
    <limit lower="-3.1" upper="3.1" velocity="3" effort="120"/><dynamics friction="5" damping="3"/>
  </joint>
  <link name="shoulder">
    <inertial><origin xyz="0 0 0.06"/><mass value="3"/>
      <inertia ixx="0.256" iyy="0.256" izz="0.255" ixy="0" ixz="0" iyz="0"/></inertial>
    <visual><origin xyz="0 0 0.06"/><geometry><cylinder radius="0.06" length="0.12"/></geometry>
      <material name="shoulder"><color rgba="0.15 0.45 0.75 1"/></material></visual>
  </link>
  <joint name="lift" type="revolute">
    <parent link="shoulder"/><child link="upper_arm"/><origin xyz="0 0 0.12"/><axis xyz="0 1 0"/>
    <limit lower="-3.1" upper="3.1" velocity="3" effort="150"/><dynamics friction="6" damping="3.5"/>
  </joint>
  <link name="upper_arm">
    <inertial><origin xyz="0 0 0.2"/><mass value="4"/>
      <inertia ixx="0.305" iyy="0.305" izz="0.254" ixy="0" ixz="0" iyz="0"/></inertial>
    <visual><origin xyz="0 0 0.2"/><geometry><cylinder radius="0.045" length="0.4"/></geometry>
      <material name="upper_arm"><color rgba="0.85 0.85 0.88 1"/></material></visual>
  </link>
  <joint name="elbow" type="revolute">
    <parent link="upper_arm"/><child link="forearm"/><origin xyz="0 0 0.4"/><axis xyz="0 1 0"/>
    <limit lower="-3.1" upper="3.1" velocity="3" effort="90"/><dynamics friction="3.5" damping="2"/>
  </joint>
  <link name="forearm">
    <inertial><origin xyz="0 0 0.175"/><mass value="2.2"/>
      <inertia ixx="0.143" iyy="0.143" izz="0.122" ixy="0" ixz="0" iyz="0"/></inertial>
    <visual><origin xyz="0 0 0.175"/><geometry><cylinder radius="0.038" length="0.35"/></geometry>
      <material name="forearm"><color rgba="0.15 0.45 0.75 1"/></material></visual>
  </link>
  <joint name="pitch" type="revolute">
    <parent link="forearm"/><child link="wrist_1"/><origin xyz="0 0 0.35"/><axis xyz="0 1 0"/>
    <limit lower="-3.1" upper="3.1" velocity="3" effort="28"/><dynamics friction="1.2" damping="0.6"/>
  </joint>
  <link name="wrist_1">
    <inertial><origin xyz="0 0 0.05"/><mass value="1"/>
      <inertia ixx="0.041" iyy="0.041" izz="0.041" ixy="0" ixz="0" iyz="0"/></inertial>
    <visual><origin xyz="0 0 0.05"/><geometry><cylinder radius="0.035" length="0.1"/></geometry>
      <material name="wrist_1"><color rgba="0.85 0.85 0.88 1"/></material></visual>
  </link>
  <joint name="yaw" type="revolute">
    <parent link="wrist_1"/><child link="wrist_2"/><origin xyz="0 0 0.1"/><axis xyz="1 0 0"/>
    <limit lower="-3.1" upper="3.1" velocity="3" effort="28"/><dynamics friction="1" damping="0.5"/>
  </joint>
  <link name="wrist_2">
    <inertial><origin xyz="0 0 0.05"/><mass value="0.9"/>
      <inertia ixx="0.041" iyy="0.041" izz="0.041" ixy="0" ixz="0" iyz="0"/></inertial>
    <visual><origin xyz="0 0 0.05"/><geometry><cylinder radius="0.035" length="0.1"/></geometry>
      <material name="wrist_2"><color rgba="0.15 0.45 0.75 1"/></material></visual>
  </link>
  <joint name="roll" type="revolute">
    <parent link="wrist_2"/><child link="tool"/><origin xyz="0 0 0.1"/><axis xyz="0 0 1"/>
    <limit lower="-3.1" upper="3.1" velocity="3" effort="28"/><dynamics friction="0.8" damping="0.4"/>
  </joint>
  <link name="tool">
    <inertial><origin xyz="0 0 0.04"/><mass value="0.6"/>
      <inertia ixx="0.041" iyy="0.041" izz="0.040" ixy="0" ixz="0" iyz="0"/></inertial>
    <visual><origin xyz="0 0 0.04"/><geometry><cylinder radius="0.04" length="0.08"/></geometry>
      <material name="tool"><color rgba="0.85 0.85 0.88 1"/></material></visual>
  </link>
</robot>
