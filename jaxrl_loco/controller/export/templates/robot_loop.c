/* The robot's side, in C. As it stands it drives a stand-in robot:
 *
 *     cc -std=c99 -O2 robot_loop.c controller.c -lm -o robot_loop && ./robot_loop 5
 *
 * Replace the part marked "your robot" with calls to its SDK. Read README.txt first.
 * Nothing is sent to the motors until start is pressed. The stand-in's remote is the keyboard: type
 * start to stand it up, A to run the controller or select to damp, and then Enter.
 */
#ifndef _XOPEN_SOURCE
#define _XOPEN_SOURCE 700
#endif
#include <math.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "controller.h"

#define MOTORS CONTROLLER_JOINTS

/* As in robot_runtime, which gives their reasons. */
#define STAND_SECONDS $STAND_SECONDS
#define STOP_SECONDS $STOP_SECONDS
#define LIE_SECONDS $LIE_SECONDS
#define DAMP_SECONDS $DAMP_SECONDS
#define TIMEOUT ($TIMEOUT_PERIODS * CONTROLLER_DT)
#define MAX_SPEED $MAX_SPEED /* m/s. Raise it once the robot walks well. */
#define DEADBAND $DEADBAND
#define MAX_TILT $MAX_TILT
#define MAX_GYRO $MAX_GYRO
#define MAX_JOINT_SPEED $MAX_JOINT_SPEED
#define MAX_QUATERNION_ERROR $MAX_QUATERNION_ERROR
#define LIMIT_MARGIN $LIMIT_MARGIN
#define STUCK_TRAVEL $STUCK_TRAVEL
#define TURNING $TURNING
#define AT_REST $AT_REST

enum { BUTTON_START = 1, BUTTON_A = 2, BUTTON_SELECT = 4 };

typedef struct {
    float position[MOTORS], speed[MOTORS]; /* in the motors' own order */
    float gyro[3];                         /* rad/s, in the IMU's frame: see README.txt */
    float quaternion[4];                   /* w, x, y, z: from the IMU's frame to the world's */
    float command[3];                      /* see README.txt */
    int buttons;                           /* the sum of those held down */
    int is_remote_lost;                    /* If so, the robot comes to a stand. */
    const char *fault;      /* NULL, or a reason of your own to damp at once */
    const char *exhaustion; /* NULL, or a reason to stop and lie down: heat, the battery */
} reading;

typedef struct {
    float target[MOTORS], kp[MOTORS], kd[MOTORS]; /* in the motors' own order */
    float target_speed[MOTORS];                   /* zero, but for wheels */
} order;

/* ---- your robot: this one numbers its motors backwards, and they reach any target at once ---- */

static reading stand_in = {{0}, {0}, {0}, {1, 0, 0, 0}, {0}, 0, 0, NULL, NULL};

static int typed_button(void) {
    static char word[8];
    static size_t length;
    struct pollfd keyboard = {STDIN_FILENO, POLLIN, 0};
    char letter;
    while (poll(&keyboard, 1, 0) > 0 && read(STDIN_FILENO, &letter, 1) == 1) {
        if (letter != '\n' && length + 1 < sizeof word) {
            word[length++] = letter;
            continue;
        }
        word[length] = '\0';
        length = 0;
        if (strcmp(word, "start") == 0) return BUTTON_START;
        if (strcmp(word, "A") == 0) return BUTTON_A;
        return strcmp(word, "select") == 0 ? BUTTON_SELECT : 0;
    }
    return 0;
}

static const char *name_of(int motor) { return controller_joint_names[MOTORS - 1 - motor]; }

static void connect_robot(void) {
    memcpy(stand_in.quaternion, controller_imu_quat, sizeof stand_in.quaternion);
    for (int m = 0; m < MOTORS; m++)
        stand_in.position[m] = controller_start_pose[MOTORS - 1 - m] + 0.1f;
}

/* The newest reading, without waiting. One that stays the same counts as stale. */
static reading read_robot(void) {
    static long reads;
    stand_in.gyro[0] = 1e-6f - stand_in.gyro[0];
    reading r = stand_in;
    if (reads++) r.buttons |= typed_button();
    return r;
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

/* Whether the command is a velocity. A hand's is an axis, and has no range. */
static int is_steered(void) { return isfinite(controller_command_high[0]); }

static controller_signals signals_of(const reading *r, int must_stand) {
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
    for (int i = 0; i < 3 && !(must_stand && is_steered()); i++) /* Zero is always allowed. */
        s.command[i] = clamp(r->command[i], fminf(controller_command_low[i], 0),
                             fmaxf(controller_command_high[i], 0));
    float speed = fmaxf(hypotf(s.command[0], s.command[1]), 1e-6f);
    float allowed = is_steered() ? fminf(speed, (float)MAX_SPEED) : speed;
    for (int i = 0; i < 2; i++) s.command[i] *= allowed / speed;
    float fastest = controller_most_cornering / allowed;
    s.command[2] = clamp(s.command[2], -fastest, fastest);
#endif
    (void)must_stand;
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

/* `targets` are those being held, or NULL while the motors are limp. */
static const char *frozen(const reading *r, const reading *last, const float targets[], double time) {
    static double changed_at[MOTORS];
    static float target_then[MOTORS];
    int still = 0;
    for (int j = 0; j < MOTORS; j++) {
        int m = motor_of[j];
        if (!targets) target_then[j] = r->position[m];
        if (time == 0 || r->position[m] != last->position[m] || r->speed[m] != last->speed[m]) {
            changed_at[j] = time;
            if (targets) target_then[j] = targets[j];
        }
        if (time - changed_at[j] <= TIMEOUT) continue;
        if (targets && fabsf(targets[j] - target_then[j]) > STUCK_TRAVEL)
            return "a joint's reading is frozen";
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

/* Nobody sends these to stop a robot. They come when a connection drops, or a write fails. */
static int is_unasked(int number) {
    return number == SIGHUP || number == SIGPIPE || number == SIGXFSZ;
}

static void stop(int number) {
    if (!stopping || !is_unasked(number)) stopping = number;
}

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

typedef enum { LIMP, STANDING_UP, STANDING, RUNNING, STOPPING, LYING_DOWN } stage;

typedef struct {
    stage stage;
    double since;                        /* s: when the stage began */
    int is_locked;                       /* The command is ignored until it has been centred. */
    float rest[MOTORS], from[MOTORS];    /* the pose that it rose from, and this stage's first */
    float targets[MOTORS];               /* the last that were sent */
    float memory[CONTROLLER_STATE_SIZE]; /* the controller's state */
} machine;

static int has_been_stiff;

static int is_centred(const reading *r) {
    return !r->is_remote_lost && !(is_steered() && largest(r->command, 3) >= DEADBAND);
}

static void enter(machine *m, stage next, double time) {
    m->stage = next;
    m->since = time;
    memcpy(m->from, m->targets, sizeof m->from);
}

static void obey(machine *m, const reading *r, int pressed, int is_sound, double time) {
    int may_start = (m->stage == LIMP && pressed & BUTTON_START) ||
                    (m->stage == STANDING && pressed & BUTTON_A);
    if (r->is_remote_lost || is_centred(r)) m->is_locked = r->is_remote_lost;
    if (r->buttons & BUTTON_SELECT) {
        enter(m, LIMP, time);
    } else if (may_start && !(is_sound && is_centred(r))) {
        fprintf(stderr, "That needs sound readings, and the sticks centred.\n");
    } else if (may_start && m->stage == LIMP) {
        for (int j = 0; j < MOTORS; j++)
            m->rest[j] = m->targets[j] = controller_is_wheel[j] ? 0 : r->position[motor_of[j]];
        enter(m, STANDING_UP, time);
    } else if (may_start) {
        memset(m->memory, 0, sizeof m->memory);
        enter(m, RUNNING, time);
    } else if (m->stage == STANDING_UP && time - m->since >= STAND_SECONDS) {
        enter(m, STANDING, time);
    }
}

/* Brings the robot to a stand, lays it down, and then leaves it limp. */
static void wind_down(machine *m, double time) {
    double seconds = time - m->since;
    if (m->stage == RUNNING) enter(m, STOPPING, time);
    else if (m->stage == LYING_DOWN && seconds >= LIE_SECONDS) enter(m, LIMP, time);
    else if (m->stage == STOPPING && seconds >= STOP_SECONDS) enter(m, LYING_DOWN, time);
    else if (m->stage == STANDING_UP || m->stage == STANDING) enter(m, LYING_DOWN, time);
}

static void ease(machine *m, const float to[], double progress) {
    float share = (float)fmin(progress, 1);
    for (int j = 0; j < MOTORS; j++)
        m->targets[j] = m->from[j] + share * share * (3 - 2 * share) * (to[j] - m->from[j]);
}

static void find_targets(machine *m, const reading *r, double time) {
    if (m->stage == RUNNING || m->stage == STOPPING) {
        controller_signals signals = signals_of(r, m->is_locked || m->stage == STOPPING);
        controller_step(m->memory, &signals, m->targets);
    } else if (m->stage == LYING_DOWN) {
        ease(m, m->rest, (time - m->since) / LIE_SECONDS);
    } else {
        double progress = m->stage == STANDING ? 1 : (time - m->since) / STAND_SECONDS;
        ease(m, controller_start_pose, progress);
    }
}

static void send_damping(void) {
    if (has_been_stiff) send_targets(controller_start_pose, 0, controller_damping_kd);
}

/* Returns why it had to stop, or NULL. */
static const char *run(double seconds) {
    static machine m;
    const char *ending = NULL;
    reading last = read_robot();
    double due = now();
    for (long tick = 0;; tick++, due += CONTROLLER_DT) {
        double time = (double)tick * CONTROLLER_DT;
        sleep_until(due);
        if (stopping) ending = "it was sent a signal";
        if (stopping && !is_unasked(stopping)) return ending;
        reading r = read_robot();
        const char *fault = fault_in(&r, &last, m.stage == LIMP ? NULL : m.targets, time);
        if (fault && m.stage != LIMP) return fault;
        if (!ending && m.stage != LIMP) ending = r.exhaustion;

        /* A button that was down when the remote was first heard has not been pressed. */
        int is_ending = ending || time >= seconds;
        int pressed = last.is_remote_lost || is_ending ? 0 : r.buttons & ~last.buttons;
        last = r;
        obey(&m, &r, pressed, !fault && !r.exhaustion, time);
        if (is_ending) wind_down(&m, time);
        if (m.stage == LIMP) {
            if (is_ending) return ending;
            send_damping();
            due = fmax(due, now() - CONTROLLER_DT); /* A limp robot has no time to make up. */
            continue;
        }

        find_targets(&m, &r, time);
        if (isinf(largest(m.targets, MOTORS))) return "a target is not finite";
        for (int j = 0; j < MOTORS; j++)
            m.targets[j] = clamp(m.targets[j], controller_joint_low[j], controller_joint_high[j]);
        if (now() > due + TIMEOUT) return "the control loop fell behind";
        has_been_stiff = 1;
        send_targets(m.targets, 1, controller_kd);
    }
}

static void damp(void) {
    double end = now() + (has_been_stiff ? DAMP_SECONDS : 0);
    for (; now() < end; sleep_until(now() + CONTROLLER_DT)) send_damping();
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
    fprintf(stderr, "Press start to stand up, then A to run the controller. Select damps.\n");
    const char *problem = run(argc > 1 ? atof(argv[1]) : INFINITY);
    damp();
    if (problem) fprintf(stderr, "Stopped, because %s.\n", problem);
    for (int m = 0; m < MOTORS; m++) printf("%s %.4f\n", name_of(m), read_robot().position[m]);
    return stopping ? 128 + stopping : problem != NULL;
}
