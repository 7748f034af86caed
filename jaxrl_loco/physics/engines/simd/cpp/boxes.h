// Kerbs, stairs and other fixed boxes: which are near each robot, and where a geom touches one.
#pragma once

#include "contacts.h"

struct Bounds {
  Vec low, high;
};

INLINE Mask overlap(Bounds a, Bounds b) {
  return (a.low.x < b.high.x) & (b.low.x < a.high.x) & (a.low.y < b.high.y) & (b.low.y < a.high.y) &
         (a.low.z < b.high.z) & (b.low.z < a.high.z);
}

// Calls `visit(box, is_near)` for each box that reaches into any lane's bounds, in the world's
// frame.
template <class Visit>
INLINE void for_boxes_in(const Model& model, const Bounds& bounds, Visit visit) {
  for (const BoxGroup& group : model.box_groups) {
    if (!any(overlap(bounds, {splat(group.low), splat(group.high)}))) continue;
    for (const Box& box : Table<Box>{model.boxes.rows + group.first, group.size}) {
      Mask is_near = overlap(bounds, {splat(box.low), splat(box.high)});
      if (any(is_near)) visit(box, is_near);
    }
  }
}

// Gives each lane the boxes that reach into its own bounds.
inline void find_near_boxes(Robots& robots, Bounds bounds) {
  const Vec base = robots.position;
  const Bounds in_world = {base + bounds.low, base + bounds.high};
  Slots slots(MAX_NEAR_BOXES, robots.overflow);
  for_boxes_in(robots.model, in_world, [&](const Box& box, Mask is_near) {
    slots.take(is_near, [&](int slot, Mask here, bool is_new) {
      NearBox& near = robots.near_boxes[slot];
      if (is_new)
        near = {.low = {splat(FAR), ZERO, ZERO}, .high = {}, .centre = {}, .size = {}, .frame = {}};
      near.low = select(here, splat(box.low) - base, near.low);
      near.high = select(here, splat(box.high) - base, near.high);
      near.centre = select(here, splat(box.centre) - base, near.centre);
      near.size = select(here, splat(box.size), near.size);
      near.frame.x = select(here, splat(box.axes[0]), near.frame.x);
      near.frame.y = select(here, splat(box.axes[1]), near.frame.y);
      near.frame.z = select(here, splat(box.axes[2]), near.frame.z);
    });
  });
  robots.near_box_count = slots.size();
}

// A box as an obstacle: ground.h says what one provides.
struct BoxObstacle {
  const Vec &centre, &size;
  const Frame& frame;
  float margin;

  // The signed distance to a point and its gradient, in the box's frame.
  struct Field {
    Real distance;
    Vec gradient;
  };
  INLINE Field field(Vec point) const {
    Vec past = abs(point) - size;
    Real most = max(past.x, max(past.y, past.z));
    Vec outside = max(past, {});
    Real length = norm(outside);
    Mask is_x = past.x == most, is_y = ~is_x & (past.y == most);
    Vec face = {only(is_x, splat(1.f)), only(is_y, splat(1.f)), only(~(is_x | is_y), splat(1.f))};
    Mask is_outside = most > 1e-7f;
    Vec away = select(is_outside, outside * (1 / length), face);
    return {is_outside ? length : most,
            {away.x * sign(point.x), away.y * sign(point.y), away.z * sign(point.z)}};
  }

  INLINE Touch nearest(Vec point, float radius) const {
    Field found = field(frame.inverse_times(point - centre));
    return touch_of_sphere(point, radius, found.distance, frame * found.gradient);
  }

  template <class Add>
  INLINE void touch_sphere(Vec point, float radius, Add add) const {
    add(nearest(point, radius));
  }

  // The distance is convex along a segment, so bisection on its slope finds the least.
  template <class Add>
  INLINE void touch_ridge(Vec from, Vec to, float radius, float, Add add) const {
    const Vec start = frame.inverse_times(from - centre), along = frame.inverse_times(to - from);
    const Real level = 1e-3f * norm(along);
    Field before = field(start), after = field(start + along);
    Mask has_dip = (dot(before.gradient, along) < -level) & (dot(after.gradient, along) > level);
    // No point between the ends is nearer than this.
    Real bound = 0.5f * (before.distance + after.distance - norm(along));
    has_dip &= bound < radius + margin;
    if (!any(has_dip)) return;

    Real low = ZERO, high = splat(1.f);
    for (int i = 0; i < 7; ++i) {
      Real middle = 0.5f * (low + high);
      Vec gradient = field(plus(start, along, middle)).gradient;
      Mask falls = dot(gradient, along) < 0;
      low = falls ? middle : low;
      high = falls ? high : middle;
      before.gradient = select(falls, gradient, before.gradient);
      after.gradient = select(falls, after.gradient, gradient);
    }
    // Inside the box the gradient jumps. The blend of the two is square to the segment either way.
    Real falling = dot(before.gradient, along), rising = dot(after.gradient, along);
    Real share = clip(falling / (falling - rising - TINY), 0, 1);
    Real place = low + share * (high - low);
    Vec normal = normalised(plus(before.gradient, after.gradient - before.gradient, share));
    Real distance = has_dip ? field(plus(start, along, place)).distance : splat(FAR);
    add(touch_of_sphere(plus(from, to - from, place), radius, distance, frame * normal));
  }
};
