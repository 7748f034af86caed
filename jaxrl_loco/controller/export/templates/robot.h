
#define CONTROLLER_JOINTS CONTROLLER_OUTPUTS
#define CONTROLLER_DT $dt /* seconds between steps */
#define CONTROLLER_OTHER_SIGNALS $others /* besides the IMU's, the joints' and the command */

/* Signals are in SI units and the IMU's frame. Every joint vector is in this order. */
extern const char *const controller_joint_names[CONTROLLER_JOINTS];
extern const float controller_kp[CONTROLLER_JOINTS];   /* N m/rad */
extern const float controller_kd[CONTROLLER_JOINTS];   /* N m s/rad */
extern const float controller_home[CONTROLLER_JOINTS]; /* the standing pose, rad */
extern const float controller_start_pose[CONTROLLER_JOINTS]; /* to take before the first step */
extern const float controller_damping_kd[CONTROLLER_JOINTS]; /* to stop with, at a kp of zero */
/* A wheel's target is a speed, rad/s, and its motor applies kd * (target - speed). */
extern const int controller_is_wheel[CONTROLLER_JOINTS];
extern const float controller_imu_quat[4]; /* the IMU's orientation in the base: w, x, y, z */

/* Clamp the targets to the joints' limits, and the command to the range that it trained on. */
extern const float controller_joint_low[CONTROLLER_JOINTS], controller_joint_high[CONTROLLER_JOINTS];
extern const float controller_command_low[3], controller_command_high[3];
extern const float controller_most_cornering; /* its speed times its yaw rate, m/s^2 */
