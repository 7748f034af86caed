// One call's work for one vector of robots: the stages of a physics step, in order.
#pragma once

#include "ground.h"
#include "integrator.h"
#include "kinematics.h"
#include "limbs.h"
#include "sensors.h"

constexpr float LARGEST_VALUE = 1e9f;  // as MuJoCo's own bound on a state or a control

INLINE Mask is_wild(Real x) { return ~(abs(x) < LARGEST_VALUE); }

template <class Cone>
void simulate(Robots& robots, const Batch& batch, long first) {
  load_state(robots, batch, first);
  load_bodies(robots, batch, first);
  load_hardware(robots, batch, first);

  const Table<Link> links = robots.model.links;
  const auto targets = batch.rows(batch.targets, first);
  const int motors = int(batch.kp.width);
  const int steps = int(batch.targets.width) / motors;
  Mask failed = {};
  for (int step = 0; step < steps; ++step) {
    UNROLLED (k, 3) failed |= is_wild(robots.position[k]);
    compute_kinematics(robots);
    for (int i = 1; i < links.size; ++i) {
      Real target = links[i].motor < 0 ? ZERO : targets[step * motors + links[i].motor];
      drive_joint(links[i], robots.links[i], target, robots.options.timestep);
      constrain_joint(links[i], robots.links[i]);
      failed |= is_wild(target) | is_wild(robots.links[i].position);
    }
    place_geoms(robots);
    collide_ground(robots);
    collide_limbs(robots);
    solve_constraints<Cone>(robots);
    if (step == steps - 1) read_sensors<Cone>(robots, batch.rows(batch.sensor_data, first));
    integrate(robots);
  }
  store_state(robots, batch, first, failed);
}

inline void simulate(Robots& robots, const Batch& batch, long first) {
  bool is_wide = robots.options.contact_rows == 6;
  if (robots.options.is_elliptic) {
    is_wide ? simulate<Ellipse<6>>(robots, batch, first)
            : simulate<Ellipse<3>>(robots, batch, first);
  } else {
    is_wide ? simulate<Pyramid<6>>(robots, batch, first)
            : simulate<Pyramid<3>>(robots, batch, first);
  }
}
