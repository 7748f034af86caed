// How far to go along a Newton step, for the few robots whose full steps do not settle.
#pragma once

#include "cones.h"
#include "joints.h"

constexpr int LINE_SEARCH_STEPS = 8;
constexpr float LINE_SEARCH_TOLERANCE = 0.1f;  // of the slope at the start

// The derivatives of the cost's smooth part along the step, at its start.
inline Slope smooth_slope(const Robots& robots) {
  Slope sum = {};
  for (int i = 0; i < robots.model.links.size; ++i) {
    const LinkState& link = robots.links[i];
    sum.first += dot(link.residual, link.step) + link.joint_residual * link.joint_step;
    sum.second += dot(link.inertia * link.step, link.step) +
                  link.armature * link.joint_step * link.joint_step;
  }
  return sum;
}

template <class Cone>
INLINE Slope contact_slope(const Contact& contact, Real length) {
  Real x[Cone::ROWS], step[Cone::ROWS];
  UNROLLED (r, Cone::ROWS) {
    step[r] = contact.rows[r].step;
    x[r] = contact.rows[r].excess + length * step[r];
  }
  const Cone cone(contact, x);
  cone.mix(x);
  cone.mix(step);
  Slope sum = {};
  UNROLLED (r, Cone::ROWS) {
    sum.first += cone.weights[r] * step[r] * x[r];
    sum.second += cone.weights[r] * step[r] * step[r];
  }
  return sum;
}

// The whole cost's derivatives, `length` of the way along the step.
template <class Cone>
Slope slope_at(Robots& robots, Slope smooth, Real length) {
  Slope sum = {smooth.first + length * smooth.second, smooth.second};
  for (int i = 1; i < robots.model.links.size; ++i) {
    const LinkState& link = robots.links[i];
    Real acceleration = link.acceleration + length * link.joint_step;
    Slope cost =
        joint_cost(link.constraints, zone_of(link.constraints, acceleration), acceleration);
    sum.first += cost.first * link.joint_step;
    sum.second += cost.second * link.joint_step * link.joint_step;
  }
  robots.for_each_contact([&](const Contact& contact) {
    Slope cost = contact_slope<Cone>(contact, length);
    sum.first += cost.first;
    sum.second += cost.second;
  });
  return sum;
}

// Newton's method on the slope, kept within a bracket. The slope at the start is -`decrement`.
template <class Cone>
Real search_line(Robots& robots, Real decrement, Mask is_found) {
  const Slope smooth = smooth_slope(robots);
  Real length = splat(1.f), low = ZERO, high = splat(4.f);
  for (int i = 0; i < LINE_SEARCH_STEPS && any(~is_found); ++i) {
    const Slope slope = slope_at<Cone>(robots, smooth, length);
    is_found |= abs(slope.first) < LINE_SEARCH_TOLERANCE * decrement;
    low = slope.first < 0 ? length : low;
    high = slope.first < 0 ? high : length;
    Real next = length - slope.first / slope.second;
    next = ((next > low) & (next < high)) ? next : 0.5f * (low + high);
    length = is_found ? length : next;
  }
  return length;
}
