// Stage 7: MuJoCo's implicitfast. The forces just found act on a mass matrix with the joints'
// damping B added, so the velocities change by h (a + d), where (M + h B) d = -h B a.
#pragma once

#include "tree.h"

inline void integrate(Robots& robots) {
  const float timestep = robots.options.timestep;
  Reduced force;
  factor_tree(robots, force, [&](int i, Load& load) __attribute__((always_inline)) {
    if (i == 0) return;
    const LinkState& link = robots.links[i];
    load.joint_inertia = link.armature + link.implicit_damping;
    load.torque = -link.implicit_damping * link.acceleration;
  });
  expand_tree(robots, force);

  for (int i = 1; i < robots.model.links.size; ++i) {
    LinkState& link = robots.links[i];
    link.speed += timestep * (link.acceleration + link.joint_step);
    link.position += timestep * link.speed;
  }

  const LinkState& base = robots.links[0];
  const Spatial acceleration = robots.base_acceleration + base.step;
  robots.velocity = robots.velocity + acceleration.linear * timestep;
  robots.spin = robots.spin + base.frame.inverse_times(acceleration.angular) * timestep;
  robots.position = robots.position + robots.velocity * timestep;
  Real rate = norm(robots.spin);
  auto [sin, cos] = sincos(0.5f * timestep * rate);
  robots.orientation = normalised(robots.orientation * Quat{cos, robots.spin * (sin / rate)});
}
