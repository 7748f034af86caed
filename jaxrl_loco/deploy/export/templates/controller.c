/* Written by jaxrl_loco. To change it, export again. */
#include "controller.h"

#include <math.h>
#include <string.h>

const char controller_name[] = $name;
const char *const controller_joint_names[CONTROLLER_JOINTS] = {
    $joint_names
};
const float controller_kp[CONTROLLER_JOINTS] = $kp;
const float controller_kd[CONTROLLER_JOINTS] = $kd;
const float controller_home[CONTROLLER_JOINTS] = $home;

$constants

void controller_step(float state[CONTROLLER_STATE_SIZE], const controller_signals *signals,
                     float joint_targets[CONTROLLER_JOINTS]) {
    float m[$memory];
$body
}
