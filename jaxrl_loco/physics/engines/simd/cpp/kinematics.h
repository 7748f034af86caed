// Stage 1: where the links are, how they move, and the forces that their motion alone needs.
#pragma once

#include "robots.h"

INLINE void place_base(Robots& robots) {
  LinkState& base = robots.links[0];
  base.frame = robots.orientation.frame();
  base.origin = {};
  base.velocity = {base.frame * robots.spin, robots.velocity};
  base.drift = {{}, cross(robots.velocity, base.velocity.angular) - splat(robots.options.gravity)};
  robots.base_acceleration = {};
}

INLINE void place_link(const Link& link, const LinkState& parent, LinkState& state) {
  Frame frame = parent.frame * link.placement.axes;
  Vec origin = parent.origin + parent.frame * link.placement.origin;
  Real travel = state.position - link.reference;
  if (link.is_slide) {
    state.frame = frame;
    state.origin = plus(origin, frame.z, travel);
    state.axis = {{}, frame.z};
  } else {
    auto [sin, cos] = sincos(travel);
    state.frame = {plus(frame.x * cos, frame.y, sin), plus(frame.y * cos, frame.x, -sin), frame.z};
    state.origin = origin;
    state.axis = rotation_about(origin, frame.z);
  }
  state.velocity = plus(parent.velocity, state.axis, state.speed);
  state.drift = plus(parent.drift, cross_motion(parent.velocity, state.axis), state.speed);
}

// Newton's and Euler's equation for one link: I a + v x* I v.
INLINE void load_link(LinkState& state) {
  Inertia inertia = state.own_inertia.moved(state.frame, state.origin);
  state.inertia = inertia;
  state.residual = inertia * state.drift + cross_force(state.velocity, inertia * state.velocity);
}

inline void compute_kinematics(Robots& robots) {
  const Table<Link> links = robots.model.links;
  place_base(robots);
  for (int i = 1; i < links.size; ++i) {
    place_link(links[i], robots.links[links[i].parent], robots.links[i]);
  }
  for (int i = 0; i < links.size; ++i) load_link(robots.links[i]);

  LinkState& base = robots.links[0];
  Spatial applied = force_at(base.frame * robots.base_centre, robots.wrench.linear);
  applied.angular = applied.angular + robots.wrench.angular;
  base.residual = base.residual - applied;
}

inline void place_geoms(Robots& robots) {
  for (int g = 0; g < robots.model.geoms.size; ++g) {
    const Geom& geom = robots.model.geoms[g];
    const LinkState& link = robots.links[geom.link];
    GeomState& state = robots.geoms[g];
    state.centre = link.origin + link.frame * geom.placement.origin;
    bool has_axis = geom.shape == CAPSULE || geom.shape == CYLINDER;
    state.half_axis = has_axis ? link.frame * geom.placement.axes[2] * geom.size[1] : Vec{};
  }
}
