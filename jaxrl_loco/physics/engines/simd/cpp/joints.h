// Stage 2: motors, springs and dampers, and each joint's limit and dry friction.
//
// Dry friction is a Huber cost on the joint's acceleration, and a limit a one-sided quadratic.
#pragma once

#include "robots.h"
#include "softness.h"

// The zone that an acceleration is in, if the joint counts as slipping only past these forces.
INLINE JointZone zone_of(const JointConstraints& joint, Real acceleration, Real forward,
                         Real back) {
  Real holding = joint.friction_weight * (acceleration - joint.friction_reference);
  return {to_real((holding < -back) - (holding > forward)),
          (acceleration - joint.limit_reference) * joint.limit_side < 0};
}

INLINE JointZone zone_of(const JointConstraints& joint, Real acceleration) {
  return zone_of(joint, acceleration, joint.friction, joint.friction);
}

// The zone to assume next. A joint that seems to reverse has overshot by the very friction that it
// was assumed to have, and full Newton steps would carry it to and fro for ever. With that force
// taken off, it slips the other way only past 1 + 2 `hardness` times its friction.
INLINE JointZone predict_zone(const JointConstraints& joint, Real acceleration, float hardness) {
  Real overshoot = 2 * hardness * joint.friction;
  return zone_of(joint, acceleration, joint.friction + only(joint.zone.slip < 0, overshoot),
                 joint.friction + only(joint.zone.slip > 0, overshoot));
}

INLINE Mask operator!=(JointZone a, JointZone b) {
  return (a.slip != b.slip) | (a.is_stopped ^ b.is_stopped);
}

// The first two derivatives of a cost.
struct Slope {
  Real first, second;
};

// As if the zone went on for ever.
INLINE Slope joint_cost(const JointConstraints& joint, JointZone zone, Real acceleration) {
  Real sticking = only(zone.slip == 0, joint.friction_weight);
  Real stopping = only(zone.is_stopped, joint.limit_weight);
  return {zone.slip * joint.friction + sticking * (acceleration - joint.friction_reference) +
              stopping * (acceleration - joint.limit_reference),
          sticking + stopping};
}

INLINE void drive_joint(const Link& link, LinkState& state, Real target, float timestep) {
  Real passive = link.stiffness * (link.spring_rest - state.position) - link.damping * state.speed;
  Real wanted = state.kp * (target - state.position) - state.kd * state.speed;
  auto [low, high] = link.torque_range;
  state.torque = clip(wanted, low, high);
  state.peak_torque = max(state.peak_torque, abs(state.torque));
  state.acceleration = ZERO;
  state.joint_residual = -state.torque - passive;
  // A saturated motor's torque does not vary with speed.
  Real damping = link.damping + only((wanted > low) & (wanted < high), state.kd);
  state.implicit_damping = timestep * damping;
}

// The solver's first guess is that the joint keeps its speed, and rests on any stop that it is
// past.
INLINE void constrain_joint(const Link& link, LinkState& state) {
  JointConstraints& joint = state.constraints;
  joint.friction_reference = -link.friction_damping * state.speed;

  Real above_low = state.position - link.range[0];
  Real below_high = link.range[1] - state.position;
  Real gap = min(above_low, below_high);
  joint.limit_side = joint.limit_weight = joint.limit_reference = ZERO;
  if (any(gap < 0)) {
    Spring spring = spring_of(link.limit, gap, state.inverse_weight);
    joint.limit_side = only(gap < 0, sign(below_high - above_low));
    joint.limit_weight = spring.weight;
    joint.limit_reference = joint.limit_side * spring.reference - link.limit.damping * state.speed;
  }
  joint.zone = {zone_of(joint, ZERO).slip, gap < 0};
}
