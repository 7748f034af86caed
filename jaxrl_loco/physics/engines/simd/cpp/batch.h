// Moving robots between the caller's arrays, which have a row for each, and the lanes.
#pragma once

#include "robots.h"

// The rows of one array that a vector of robots has. Past the last robot, lanes repeat it.
template <class T>
class Rows {
 public:
  Rows(T* array, long width, long first, long robots) {
    UNROLLED (lane, LANES)
      rows_[lane] = array + width * (first + lane < robots ? first + lane : robots - 1);
  }
  INLINE Real operator[](int column) const {
    Real x;
    UNROLLED (lane, LANES) x[lane] = rows_[lane][column];
    return x;
  }
  INLINE Vec vec(int column) const {
    return {(*this)[column], (*this)[column + 1], (*this)[column + 2]};
  }

  // Adding zero turns -0 into 0. Which of those a sum comes to can depend on the neighbours.
  INLINE void set(int column, Real x) const {
    x += 0.f;
    UNROLLED (lane, LANES) rows_[lane][column] = T(x[lane]);
  }
  INLINE void set(int column, Vec v) const {
    UNROLLED (k, 3) set(column + k, v[k]);
  }

 private:
  T* rows_[LANES];
};

template <class T>
struct Array {
  T* values;
  long width;
};

// In the order of engine.py's arguments and results.
struct Batch {
  long size;
  Array<const float> qpos, qvel, targets;
  Array<const float> body_mass, body_ipos, body_inertia, body_invweight0;
  Array<const float> dof_armature, dof_frictionloss, dof_invweight0;
  Array<const float> friction, kp, kd, wrench;
  Array<float> next_qpos, next_qvel, qacc, sensor_data, peak_torque;
  Array<bool> unconverged, overflow;

  template <class T>
  INLINE Rows<T> rows(Array<T> array, long first) const {
    return {array.values, array.width, first, size};
  }
};

// Joint i's places in qpos and in qvel, after the free joint's.
INLINE int qpos_index(int link) { return 6 + link; }
INLINE int dof_index(int link) { return 5 + link; }

inline void load_state(Robots& robots, const Batch& batch, long first) {
  const auto qpos = batch.rows(batch.qpos, first), qvel = batch.rows(batch.qvel, first);
  robots.position = qpos.vec(0);
  robots.orientation = normalised(Quat{qpos[3], qpos.vec(4)});
  robots.velocity = qvel.vec(0);
  robots.spin = qvel.vec(3);
  for (int i = 1; i < robots.model.links.size; ++i) {
    robots.links[i].position = qpos[qpos_index(i)];
    robots.links[i].speed = qvel[dof_index(i)];
  }
  robots.unconverged = robots.overflow = Mask{};
}

// Each link's inertia is the sum of the bodies that are fixed to it.
inline void load_bodies(Robots& robots, const Batch& batch, long first) {
  const auto masses = batch.rows(batch.body_mass, first),
             centres = batch.rows(batch.body_ipos, first);
  const auto moments = batch.rows(batch.body_inertia, first),
             weights = batch.rows(batch.body_invweight0, first);
  for (int i = 0; i < robots.model.links.size; ++i) robots.links[i].own_inertia = {};
  robots.mass = ZERO;
  robots.base_centre = centres.vec(3);
  for (int b = 1; b < robots.model.bodies.size; ++b) {
    const Body& body = robots.model.bodies[b];
    const Real mass = masses[b];
    const Vec centre =
        splat(body.placement.origin) + splat(body.placement.axes) * centres.vec(3 * b);
    Inertia inertia = {mass, centre * mass, {}};
    inertia.rotational.add_outer(-inertia.moment, centre);
    UNROLLED (k, 3) {
      const Vec axis = splat(body.principal_axes[k]);
      inertia.rotational.add_outer(axis * moments[3 * b + k], axis);
      inertia.rotational(k, k) += dot(inertia.moment, centre);
    }
    robots.links[body.link].own_inertia += inertia;
    robots.inverse_weights[b] = weights[2 * b];
    robots.mass += mass;
  }
}

inline void load_hardware(Robots& robots, const Batch& batch, long first) {
  const auto armature = batch.rows(batch.dof_armature, first),
             weights = batch.rows(batch.dof_invweight0, first);
  const auto dry_friction = batch.rows(batch.dof_frictionloss, first);
  const auto kp = batch.rows(batch.kp, first), kd = batch.rows(batch.kd, first);
  for (int i = 1; i < robots.model.links.size; ++i) {
    const Link& link = robots.model.links[i];
    LinkState& state = robots.links[i];
    state.armature = armature[dof_index(i)];
    state.inverse_weight = weights[dof_index(i)];
    Real friction = state.constraints.friction = dry_friction[dof_index(i)];
    state.constraints.friction_weight =
        only(friction > 0, link.friction_hardness / state.inverse_weight);
    state.kp = link.motor < 0 ? ZERO : kp[link.motor];
    state.kd = link.motor < 0 ? ZERO : kd[link.motor];
    state.peak_torque = ZERO;
  }
  LinkState& base = robots.links[0];  // It has no joint of this kind, so loops can include it.
  base.armature = base.joint_step = base.joint_residual = ZERO;

  const auto friction = batch.rows(batch.friction, first), wrench = batch.rows(batch.wrench, first);
  UNROLLED (k, 2) robots.grip_friction[k] = friction[k];
  robots.wrench = {wrench.vec(3), wrench.vec(0)};
}

// A robot that has `failed` comes back with a position of NaN.
inline void store_state(const Robots& robots, const Batch& batch, long first, Mask failed) {
  const auto qpos = batch.rows(batch.next_qpos, first), qvel = batch.rows(batch.next_qvel, first);
  const auto qacc = batch.rows(batch.qacc, first), peak = batch.rows(batch.peak_torque, first);
  qpos.set(0, robots.position + Vec{only(failed, splat(__builtin_nanf(""))), ZERO, ZERO});
  qpos.set(3, robots.orientation.w);
  qpos.set(4, robots.orientation.v);
  qvel.set(0, robots.velocity);
  qvel.set(3, robots.spin);
  qacc.set(0, robots.base_acceleration.linear);
  qacc.set(3, robots.links[0].frame.inverse_times(robots.base_acceleration.angular));
  for (int i = 1; i < robots.model.links.size; ++i) {
    const LinkState& link = robots.links[i];
    qpos.set(qpos_index(i), link.position);
    qvel.set(dof_index(i), link.speed);
    qacc.set(dof_index(i), link.acceleration);
    if (int motor = robots.model.links[i].motor; motor >= 0) peak.set(motor, link.peak_torque);
  }
  batch.rows(batch.unconverged, first).set(0, to_real(robots.unconverged));
  batch.rows(batch.overflow, first).set(0, to_real(robots.overflow));
}
