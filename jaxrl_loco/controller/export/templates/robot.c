const char *const controller_joint_names[CONTROLLER_JOINTS] = {
    $joint_names
};
const float controller_kp[CONTROLLER_JOINTS] = $kp;
const float controller_kd[CONTROLLER_JOINTS] = $kd;
const float controller_home[CONTROLLER_JOINTS] = $home;
const float controller_start_pose[CONTROLLER_JOINTS] = $start_pose;
const float controller_damping_kd[CONTROLLER_JOINTS] = $damping_kd;
const int controller_is_wheel[CONTROLLER_JOINTS] = $is_wheel;
const float controller_imu_quat[4] = $imu_quat;
const float controller_joint_low[CONTROLLER_JOINTS] = $joint_low;
const float controller_joint_high[CONTROLLER_JOINTS] = $joint_high;
const float controller_command_low[3] = $command_low;
const float controller_command_high[3] = $command_high;
const float controller_most_cornering = $most_cornering;
