/* The robot's side, in C. As it stands it drives a stand-in robot:
 *
 *     cc -std=c99 -O2 robot_loop.c controller.c -lm -o robot_loop && ./robot_loop 5
 *
 * Replace the part marked "your robot" with calls to its SDK. Read README.txt first.
 * It has no remote, so the robot stands up as soon as it starts.
 */
#ifndef _XOPEN_SOURCE
#define _XOPEN_SOURCE 700
#endif
#include <math.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "controller.h"

#define MOTORS CONTROLLER_JOINTS

/* As in robot_runtime, which gives their reasons. */
#define STAND_SECONDS $STAND_SECONDS
#define DAMP_SECONDS $DAMP_SECONDS
#define TIMEOUT ($TIMEOUT_PERIODS * CONTROLLER_DT)
#define MAX_TILT $MAX_TILT
#define MAX_GYRO $MAX_GYRO
#define MAX_JOINT_SPEED $MAX_JOINT_SPEED
#define MAX_QUATERNION_ERROR $MAX_QUATERNION_ERROR
#define LIMIT_MARGIN $LIMIT_MARGIN
#define STUCK_TRAVEL $STUCK_TRAVEL
#define TURNING $TURNING
#define AT_REST $AT_REST

typedef struct {
    float position[MOTORS], speed[MOTORS]; /* in the motors' own order */
    float gyro[3];                         /* rad/s, in the IMU's frame: see README.txt */
    float quaternion[4];                   /* w, x, y, z: from the IMU's frame to the world's */
    float command[3];                      /* see README.txt */
    const char *fault; /* NULL, or a reason of your own to stop: a button, heat, the battery */
} reading;

typedef struct {
    float target[MOTORS], kp[MOTORS], kd[MOTORS]; /* in the motors' own order */
    float target_speed[MOTORS];                   /* zero, but for wheels */
} order;

/* ---- your robot: this one numbers its motors backwards, and they reach any target at once ---- */

static reading stand_in = {{0}, {0}, {0}, {1, 0, 0, 0}, {0}, NULL};

static const char *name_of(int motor) { return controller_joint_names[MOTORS - 1 - motor]; }

static void connect_robot(void) {
    memcpy(stand_in.quaternion, controller_imu_quat, sizeof stand_in.quaternion);
    for (int m = 0; m < MOTORS; m++)
        stand_in.position[m] = controller_start_pose[MOTORS - 1 - m] + 0.1f;
}

/* The newest reading, without waiting. One that stays the same counts as stale. */
static reading read_robot(void) {
    stand_in.gyro[0] = 1e-6f - stand_in.gyro[0];
    return stand_in;
}

static void drive_robot(const order *o) {
    for (int m = 0; m < MOTORS; m++)
        if (o->kp[m] > 0) stand_in.position[m] = o->target[m];
}

/* ---- signals and commands, in the controller's order ---- */

#if CONTROLLER_OTHER_SIGNALS
#error "This controller needs more signals: see controller.h. Fill them in below, and remove this line."
#endif

static int motor_of[MOTORS];

static float clamp(float x, float low, float high) { return x < low ? low : x > high ? high : x; }

static float squared_length(const float q[4]) {
    return q[0] * q[0] + q[1] * q[1] + q[2] * q[2] + q[3] * q[3];
}

#ifdef CONTROLLER_HAS_GRAVITY
static void project_gravity(const float q[4], float gravity[3]) {
    float scale = 2 / squared_length(q);
    gravity[0] = scale * (q[0] * q[2] - q[1] * q[3]);
    gravity[1] = -scale * (q[0] * q[1] + q[2] * q[3]);
    gravity[2] = scale * (q[1] * q[1] + q[2] * q[2]) - 1;
}
#endif

static controller_signals signals_of(const reading *r) {
    controller_signals s;
    memset(&s, 0, sizeof s);
    for (int j = 0; j < MOTORS; j++) s.joint_pos[j] = r->position[motor_of[j]];
#ifdef CONTROLLER_HAS_JOINT_VEL
    for (int j = 0; j < MOTORS; j++) s.joint_vel[j] = r->speed[motor_of[j]];
#endif
#ifdef CONTROLLER_HAS_GRAVITY
    project_gravity(r->quaternion, s.gravity);
    memcpy(s.gyro, r->gyro, sizeof s.gyro);
#endif
#ifdef CONTROLLER_HAS_COMMAND
    for (int i = 0; i < 3; i++) /* Zero is always allowed. */
        s.command[i] = clamp(r->command[i], fminf(controller_command_low[i], 0),
                             fmaxf(controller_command_high[i], 0));
    float fastest = controller_most_cornering / fmaxf(hypotf(s.command[0], s.command[1]), 1e-6f);
    s.command[2] = clamp(s.command[2], -fastest, fastest);
#endif
    return s;
}

static void send_targets(const float targets[], float stiffness, const float kd[]) {
    order o;
    for (int j = 0; j < MOTORS; j++) {
        o.target[motor_of[j]] = targets[j];
        o.target_speed[motor_of[j]] = controller_is_wheel[j] ? targets[j] : 0;
        o.kp[motor_of[j]] = stiffness * controller_kp[j];
        o.kd[motor_of[j]] = kd[j];
    }
    drive_robot(&o);
}

/* ---- the safety rules: each returns what is wrong, or NULL ---- */

static float largest(const float x[], int size) {
    float most = 0;
    for (int i = 0; i < size; i++) most = isfinite(x[i]) ? fmaxf(most, fabsf(x[i])) : INFINITY;
    return most;
}

static const char *impossible(const reading *r) {
    if (isinf(largest(r->command, 3))) return "the command is not finite";
    if (largest(r->position, MOTORS) == 0) return "every encoder reads zero";
    if (largest(r->speed, MOTORS) > MAX_JOINT_SPEED) return "a joint's speed is impossible";
    for (int j = 0; j < MOTORS; j++) {
        float angle = r->position[motor_of[j]];
        float allowed = clamp(angle, controller_joint_low[j], controller_joint_high[j]);
        if (!(fabsf(angle - allowed) <= LIMIT_MARGIN)) return "a joint reads far beyond its limits";
    }
    return NULL;
}

static const char *imu_fault(const reading *r, const reading *last, double time) {
    static double changed_at, turned_at;
    if (largest(r->gyro, 3) <= TURNING || memcmp(r->quaternion, last->quaternion, sizeof r->quaternion))
        turned_at = time;
    if (memcmp(r->gyro, last->gyro, sizeof r->gyro) ||
        memcmp(r->quaternion, last->quaternion, sizeof r->quaternion))
        changed_at = time;
    if (!(fabsf(sqrtf(squared_length(r->quaternion)) - 1) <= MAX_QUATERNION_ERROR))
        return "the IMU is dead";
    if (largest(r->gyro, 3) > MAX_GYRO) return "the gyro's reading is impossible";
#ifdef CONTROLLER_HAS_GRAVITY
    float now[3], level[3];
    project_gravity(r->quaternion, now);
    project_gravity(controller_imu_quat, level);
    if (now[0] * level[0] + now[1] * level[1] + now[2] * level[2] < cos(MAX_TILT))
        return "the robot has tilted";
#endif
    if (time - changed_at > TIMEOUT) return "the IMU's readings are frozen";
    return time - turned_at > TIMEOUT + CONTROLLER_DT ? "the IMU's orientation is frozen" : NULL;
}

static const char *frozen(const reading *r, const reading *last, const float targets[], double time) {
    static double changed_at[MOTORS];
    static float target_then[MOTORS];
    int still = 0;
    for (int j = 0; j < MOTORS; j++) {
        int m = motor_of[j];
        if (time == 0 || r->position[m] != last->position[m] || r->speed[m] != last->speed[m]) {
            changed_at[j] = time;
            target_then[j] = targets[j];
        }
        if (time - changed_at[j] <= TIMEOUT) continue;
        if (fabsf(targets[j] - target_then[j]) > STUCK_TRAVEL) return "a joint's reading is frozen";
        still++;
    }
    return still == MOTORS && largest(r->speed, MOTORS) > AT_REST ? "the encoders are frozen" : NULL;
}

static const char *fault_in(const reading *r, const reading *last, const float targets[], double time) {
#ifdef CONTROLLER_HAS_GRAVITY
    const int has_imu = 1;
#else
    const int has_imu = 0;
#endif
    const char *fault = r->fault ? r->fault : impossible(r);
    if (!fault && has_imu) fault = imu_fault(r, last, time);
    return fault ? fault : frozen(r, last, targets, time);
}

/* ---- the loop ---- */

static volatile sig_atomic_t stopping;

static void stop(int number) { stopping = number; }

/* Every signal that would end or suspend the process, but for crashes. */
static void catch_signals(void) {
    const int spared[] = {SIGCHLD, SIGCONT, SIGURG, SIGWINCH, SIGSEGV, SIGBUS, SIGFPE, SIGILL};
    struct sigaction action;
    memset(&action, 0, sizeof action);
    action.sa_handler = stop;
    for (int number = 1; number <= 64; number++) {
        int is_spared = 0;
        for (size_t i = 0; i < sizeof spared / sizeof *spared; i++) is_spared |= number == spared[i];
        if (!is_spared) sigaction(number, &action, NULL);
    }
}

static double now(void) {
    struct timespec t;
    clock_gettime(CLOCK_MONOTONIC, &t);
    return (double)t.tv_sec + 1e-9 * (double)t.tv_nsec;
}

static void sleep_until(double time) {
    double wait = time - now();
    struct timespec pause = {(time_t)wait, (long)(1e9 * fmod(wait, 1))};
    if (wait > 0) nanosleep(&pause, NULL);
}

static void stand_up(const reading *first, float share, float targets[]) {
    for (int j = 0; j < MOTORS; j++) {
        float from = controller_is_wheel[j] ? 0 : first->position[motor_of[j]];
        targets[j] = from + share * share * (3 - 2 * share) * (controller_start_pose[j] - from);
    }
}

/* Returns why it had to stop, or NULL. */
static const char *run(double seconds) {
    float state[CONTROLLER_STATE_SIZE] = {0}, targets[MOTORS];
    const reading first = read_robot();
    const double start = now();
    reading last = first;
    stand_up(&first, 0, targets);
    for (long tick = 0; (double)tick * CONTROLLER_DT < seconds; tick++) {
        double time = (double)tick * CONTROLLER_DT;
        sleep_until(start + time);
        if (stopping) return "it was sent a signal";
        reading r = read_robot();
        const char *fault = fault_in(&r, &last, targets, time);
        if (fault) return fault;
        last = r;

        controller_signals signals = signals_of(&r);
        if (time < STAND_SECONDS) stand_up(&first, (float)(time / STAND_SECONDS), targets);
        else controller_step(state, &signals, targets);
        if (isinf(largest(targets, MOTORS))) return "a target is not finite";
        for (int j = 0; j < MOTORS; j++)
            targets[j] = clamp(targets[j], controller_joint_low[j], controller_joint_high[j]);
        if (now() > start + time + TIMEOUT) return "the control loop fell behind";
        send_targets(targets, 1, controller_kd);
    }
    return NULL;
}

static void damp(void) {
    for (double end = now() + DAMP_SECONDS; now() < end; sleep_until(now() + CONTROLLER_DT))
        send_targets(controller_start_pose, 0, controller_damping_kd);
}

int main(int argc, char **argv) {
    connect_robot();
    for (int j = 0; j < MOTORS; j++) {
        int m = 0;
        while (m < MOTORS && strcmp(name_of(m), controller_joint_names[j]) != 0) m++;
        if (m == MOTORS) {
            fprintf(stderr, "The robot has no motor named %s.\n", controller_joint_names[j]);
            return 2;
        }
        motor_of[j] = m;
    }
    catch_signals();
    const char *problem = run(argc > 1 ? atof(argv[1]) : INFINITY);
    damp();
    if (problem) fprintf(stderr, "Stopped, because %s.\n", problem);
    for (int m = 0; m < MOTORS; m++) printf("%s %.4f\n", name_of(m), read_robot().position[m]);
    return stopping ? 128 + stopping : problem != NULL;
}
