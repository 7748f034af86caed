// Stage 3: contacts with the ground, which is a plane or a height field, and any boxes.
#pragma once

#include "boxes.h"
#include "height_field.h"
#include "plane.h"

// Against uneven ground, a capsule is its two ends and the ridge between them, and a box is its
// corners and edges. An obstacle's `touch_sphere` and `touch_ridge` call `add(touch)` for those.
template <class Obstacle, class Add>
INLINE void collide_obstacle(const Solid& solid, const Obstacle& obstacle, Add add) {
  const float (&size)[3] = solid.geom.size;
  auto [centre, half_axis] = solid.state;
  if (solid.geom.shape == SPHERE) {
    obstacle.touch_sphere(centre, size[0], add);
  } else if (solid.geom.shape == CAPSULE) {
    obstacle.touch_sphere(centre + half_axis, size[0], add);
    obstacle.touch_sphere(centre - half_axis, size[0], add);
    obstacle.touch_ridge(centre - half_axis, centre + half_axis, size[0], 2 * size[1], add);
  } else {
    Vec corners[8];
    solid.corners(corners);
    for (int i = 0; i < 8; ++i) {
      obstacle.touch_sphere(corners[i], 0, add);
      for (int k = 0; k < 3; ++k) {
        if (i >> k & 1) obstacle.touch_ridge(corners[i ^ 1 << k], corners[i], 0, 2 * size[k], add);
      }
    }
  }
}

// A fixed box's corner can also poke into the face of a robot's box.
template <class Add>
void collide_corners(const Solid& solid, const NearBox& box, Add add) {
  const Vec size = splat(solid.geom.size);
  const Frame frame = solid.frame();
  const BoxObstacle own = {solid.state.centre, size, frame, 0};
  for (int i = 0; i < 8; ++i) {
    Vec corner = box.centre;
    UNROLLED (k, 3) corner = plus(corner, box.frame[k], i >> k & 1 ? box.size[k] : -box.size[k]);
    Touch touch = own.nearest(corner, 0);
    touch.normal = -touch.normal;
    add(touch);
  }
}

INLINE Bounds bounds_of(const Solid& solid) {
  const Geom& geom = solid.geom;
  Real padding = splat(geom.on_ground.margin);
  Vec extent = abs(solid.state.half_axis);
  if (geom.shape == SPHERE || geom.shape == CAPSULE) {
    padding += geom.size[0];
  } else {
    Frame axes = solid.frame();
    extent = Frame{abs(axes.x), abs(axes.y), abs(axes.z)} * geom.size;
  }
  extent = extent + Vec{padding, padding, padding};
  return {solid.state.centre - extent, solid.state.centre + extent};
}

INLINE Solid solid_of(const Robots& robots, int g) {
  const Geom& geom = robots.model.geoms[g];
  return {geom, robots.geoms[g], robots.links[geom.link].frame};
}

inline void collide_geom(Robots& robots, int g, const Bounds& bounds, Slots& slots) {
  const Solid solid = solid_of(robots, g);
  const Geom& geom = solid.geom;
  const float margin = geom.on_ground.margin;
  const LinkState& link = robots.links[geom.link];

  auto add_contact = [&](Mask touches, const Touch& touch, const Vec& tangent) {
    const Approach approach = {{-1, g}, link.velocity, robots.inverse_weights[geom.body]};
    slots.take(touches, [&](int slot, Mask here, bool is_new) {
      Contact& contact = robots.ground_contacts[link.first_contact + slot];
      auto write = is_new ? write_contact<true> : write_contact<false>;
      write(robots, geom.on_ground, approach, touch, tangent, here, contact);
    });
  };
  auto adding_where = [&](Mask is_near) {
    return [&, is_near](const Touch& touch) {
      Mask touches = is_near & (touch.distance < margin);
      if (any(touches)) add_contact(touches, touch, usual_tangent(touch.normal));
    };
  };

  if (robots.options.has_plane) {
    Real floor = robots.options.plane_height - robots.position.z;
    Mask is_near = solid.state.centre.z - floor < geom.reach + margin;
    if (any(is_near)) {
      collide_plane(solid, floor, [&](const Touch& touch, const Vec& tangent) {
        Mask touches = is_near & (touch.distance < margin);
        if (any(touches)) add_contact(touches, touch, tangent);
      });
    }
  }
  if (robots.model.heights.size) {
    const FieldObstacle field(robots, margin);
    Mask is_near = bounds.low.z < field.ceiling(solid.state.centre);
    if (any(is_near)) collide_obstacle(solid, field, adding_where(is_near));
  }
  for (int slot = 0; slot < robots.near_box_count; ++slot) {
    const NearBox& box = robots.near_boxes[slot];
    Mask is_near = overlap(bounds, {box.low, box.high});
    if (!any(is_near)) continue;
    collide_obstacle(solid, BoxObstacle{box.centre, box.size, box.frame, margin},
                     adding_where(is_near));
    if (geom.shape == BOX) collide_corners(solid, box, adding_where(is_near));
  }
}

inline void collide_ground(Robots& robots) {
  const Model& model = robots.model;
  Bounds bounds[MAX_GEOMS];
  robots.near_box_count = 0;
  if (model.boxes.size || model.heights.size) {
    Bounds whole = {{splat(FAR), splat(FAR), splat(FAR)}, {splat(-FAR), splat(-FAR), splat(-FAR)}};
    for (int g = 0; g < model.geoms.size; ++g) {
      if (!model.geoms[g].touches_ground) continue;
      bounds[g] = bounds_of(solid_of(robots, g));
      whole = {min(whole.low, bounds[g].low), max(whole.high, bounds[g].high)};
    }
    find_near_boxes(robots, whole);
  }

  robots.ground_contact_count = 0;
  for (int i = 0, g = 0; i < model.links.size; ++i) {
    LinkState& link = robots.links[i];
    link.first_contact = robots.ground_contact_count;
    Slots slots(MAX_GROUND_CONTACTS, robots.overflow);
    for (; g < model.geoms.size && model.geoms[g].link == i; ++g) {
      if (model.geoms[g].touches_ground) collide_geom(robots, g, bounds[g], slots);
    }
    link.contact_count = slots.size();
    robots.ground_contact_count += slots.size();
  }
}
