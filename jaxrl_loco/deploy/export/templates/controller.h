/* A whole controller, from sensors to joint targets. Written by jaxrl_loco; see README.txt.
 *
 * It allocates nothing, keeps no state of its own, and needs only libm.
 * A step uses about $stack_bytes bytes of stack.
 */
#ifndef CONTROLLER_H
#define CONTROLLER_H

#ifdef __cplusplus
extern "C" {
#endif

#define CONTROLLER_JOINTS $joints
#define CONTROLLER_STATE_SIZE $state_size
#define CONTROLLER_DT $dt /* seconds between steps */

/* In SI units and the base's frame. Joints are in the order of controller_joint_names. */
typedef struct {
$signals
} controller_signals;

extern const char controller_name[];
extern const char *const controller_joint_names[CONTROLLER_JOINTS];
extern const float controller_kp[CONTROLLER_JOINTS];   /* N m/rad */
extern const float controller_kd[CONTROLLER_JOINTS];   /* N m s/rad */
extern const float controller_home[CONTROLLER_JOINTS]; /* the standing pose, rad */

/* Call this every CONTROLLER_DT. The state starts as all zeros, and is updated in place. */
void controller_step(float state[CONTROLLER_STATE_SIZE], const controller_signals *signals,
                     float joint_targets[CONTROLLER_JOINTS]);

#ifdef __cplusplus
}
#endif

#endif
