/* An export's robot_loop.c, on a clock that moves only in sleep, and with a fault from 2.2 s on.
 * Start is pressed in the second period, and A once the robot stands.
 */
#define _XOPEN_SOURCE 700
#include <time.h>

static double seconds_gone;

static int simulated_clock(struct timespec *t) {
    t->tv_sec = (time_t)seconds_gone;
    t->tv_nsec = (long)(1e9 * (seconds_gone - (double)t->tv_sec));
    return 0;
}

static void spoil(void);
static void show(const float kp[], const float kd[]);
static float speed_told;

#define clock_gettime(clock, t) simulated_clock(t)
#define nanosleep(t, left) (seconds_gone += (double)(t)->tv_sec + 1e-9 * (double)(t)->tv_nsec)
#define main loop_main
#include "loop.c"
#undef main

static const char *fault_name;
static int is_cut_short;

static int is(const char *name) { return strcmp(fault_name, name) == 0; }

static void show(const float kp[], const float kd[]) {
    printf("%g %g %g %g\n", seconds_gone, kp[0], kd[0], speed_told);
}

static void spoil(void) {
    static reading before;
    int period = (int)(seconds_gone / CONTROLLER_DT + 0.5);
    stand_in.buttons = period == 1 ? BUTTON_START : period == 104 ? BUTTON_A : 0;
    if (is("no_press")) stand_in.buttons = 0;
    if (is("held_start")) stand_in.buttons = BUTTON_START;
    if (is("pushed_stick")) stand_in.command[0] = 0.5f;
    if (is("past_the_stop") && seconds_gone == 0) stand_in.position[0] = 1;
    if (seconds_gone < 2.19) {
        before = stand_in;
        before.speed[0] = 1;
        return;
    }
    if (is("dead_imu")) stand_in.quaternion[0] = 0;
    if (is("frozen_imu")) stand_in.gyro[0] = 0;
    if (is("infinite_gyro")) stand_in.gyro[1] = INFINITY;
    if (is("tilt")) stand_in.quaternion[0] = stand_in.quaternion[2] = 0.7f;
    if (is("dead_encoders")) memset(stand_in.position, 0, sizeof stand_in.position);
    if (is("frozen_encoders")) memcpy(&stand_in, &before, 2 * sizeof stand_in.position);
    if (is("nan_encoder")) stand_in.position[3] = NAN;
    if (is("huge_command")) stand_in.command[0] = 50;
    if (is("sharp_corner") || is("gentle_corner")) stand_in.command[0] = 1;
    if (is("sharp_corner")) stand_in.command[2] = 0.8f;
    if (is("gentle_corner")) stand_in.command[2] = 0.25f;
    if (is("top_command")) stand_in.command[0] = 1;
    if (is("late")) seconds_gone += 0.06;
    if (is("hangup")) raise(SIGHUP);
    if (is("interrupt")) raise(SIGINT);
    if (period == 125 && is_cut_short) stand_in.buttons = BUTTON_SELECT;
    if (is("battery")) stand_in.exhaustion = "the battery is low";
    if (is("battery") || is("lost_remote") || is("diagonal")) stand_in.command[0] = 1;
    if (is("lost_remote")) stand_in.is_remote_lost = seconds_gone < 2.3;
    if (is("diagonal")) stand_in.command[1] = 0.4f;
}

int main(int argc, char **argv) {
    fault_name = argv[2];
    is_cut_short = atof(argv[1]) > 2.5;
    return loop_main(argc, argv);
}
