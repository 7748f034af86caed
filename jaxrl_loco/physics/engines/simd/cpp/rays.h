// Casting a pattern of rays from each robot, at the ground and at its own limbs.
#pragma once

#include "batch.h"
#include "boxes.h"
#include "intersections.h"
#include "kinematics.h"

// In the order of rays.py's arguments and results.
struct Casts {
  long size;
  Table<float> pattern;  // [6, rays]: origins and directions, padded to whole vectors
  Table<float> reach;
  Table<int> visible;  // of the robot's geoms
  Array<const float> qpos, pose, is_due;
  Array<float> distances;
};

INLINE Bounds bounds_of(const Rays& rays) {
  return {min(rays.origin, rays.end()), max(rays.origin, rays.end())};
}

// Neighbouring rays, which few shapes are near.
class Bundle {
 public:
  static constexpr int MOST_RAYS = 256;

  // The pose is the sensor's, from the robot's base.
  Bundle(const Casts& casts, long first, const float* pose) {
    const long left = casts.distances.width - first, stride = casts.pattern.size / 6;
    count_ = int(left < MOST_RAYS ? left : MOST_RAYS);
    const Vec origin = {splat(pose[0]), splat(pose[1]), splat(pose[2])};
    const Frame frame = splat({pose[3], pose[4], pose[5], pose[6]}).frame();
    const float* next = casts.pattern.rows + first;
    for (Rays& rays : *this) {
      Real rows[6];
      UNROLLED (k, 6) __builtin_memcpy(&rows[k], next + k * stride, sizeof(Real));
      rays = {origin + frame * Vec{rows[0], rows[1], rows[2]},
              frame * Vec{rows[3], rows[4], rows[5]}, splat(casts.reach[0])};
      next += LANES;
    }
  }

  Rays* begin() { return vectors_; }
  Rays* end() { return vectors_ + (count_ + LANES - 1) / LANES; }

  Bounds bounds() {
    Bounds bounds = {vectors_[0].origin, vectors_[0].origin};
    for (const Rays& rays : *this) {
      const auto [low, high] = bounds_of(rays);
      bounds = {min(bounds.low, low), max(bounds.high, high)};
    }
    return bounds;
  }

  void store(float* distances, float reach) const {
    Real found[MOST_RAYS / LANES];
    for (int i = 0; i * LANES < count_; ++i) {
      found[i] = only(vectors_[i].length < reach, vectors_[i].length);
    }
    __builtin_memcpy(distances, found, size_t(count_) * sizeof(float));
  }

 private:
  Rays vectors_[MOST_RAYS / LANES];
  int count_;
};

// One robot's value, in every lane.
INLINE Vec spread(Vec v, int lane) {
  return {splat(v.x[lane]), splat(v.y[lane]), splat(v.z[lane])};
}

inline void meet_ground(Bundle& bundle, const Model& model, Vec base) {
  for (Rays& rays : bundle) {
    if (model.options->has_plane) meet_plane(rays, model.options->plane_height - base.z);
    if (model.heights.size) meet_height_field(rays, model, base);
  }
  if (!model.boxes.size) return;
  const Bounds bounds = bundle.bounds();
  for_boxes_in(model, {base + bounds.low, base + bounds.high}, [&](const Box& box, Mask) {
    const Vec centre = splat(box.centre) - base;
    const Bounds around = {splat(box.low) - base, splat(box.high) - base};
    for (Rays& rays : bundle) {
      if (any(overlap(bounds_of(rays), around))) meet_box(rays, centre, splat(box.axes), box.size);
    }
  });
}

inline void meet_limb(Bundle& bundle, const Geom& geom, const LinkState& link, int lane) {
  const Frame of_link = {spread(link.frame.x, lane), spread(link.frame.y, lane),
                         spread(link.frame.z, lane)};
  const Vec centre = spread(link.origin, lane) + of_link * geom.placement.origin;
  for (Rays& rays : bundle) {
    const Vec away = centre - rays.origin;
    const Vec miss = plus(away, rays.direction, -max(dot(away, rays.direction), ZERO));
    if (!any(dot(miss, miss) < geom.reach * geom.reach)) continue;
    const Frame frame = of_link * geom.placement.axes;
    if (geom.shape == BOX) {
      meet_box(rays, centre, frame, geom.size);
    } else {
      meet_capsule(rays, centre, frame.z, geom.size[0], geom.shape == CAPSULE ? geom.size[1] : 0);
    }
  }
}

// The links are placed for a vector of robots at once. Those that are due then cast in turn.
inline void cast_rays(Robots& robots, const Casts& casts, long first) {
  const Model& model = robots.model;
  const Rows qpos(casts.qpos.values, casts.qpos.width, first, casts.size);
  robots.position = qpos.vec(0);
  robots.orientation = normalised(Quat{qpos[3], qpos.vec(4)});
  robots.velocity = robots.spin = {};
  place_base(robots);
  for (int i = 1; i < model.links.size; ++i) {
    robots.links[i].position = qpos[qpos_index(i)];
    robots.links[i].speed = ZERO;
    place_link(model.links[i], robots.links[model.links[i].parent], robots.links[i]);
  }

  const long rays = casts.distances.width;
  for (int lane = 0; lane < LANES && first + lane < casts.size; ++lane) {
    const long robot = first + lane;
    float* distances = casts.distances.values + robot * rays;
    __builtin_memset(distances, 0, size_t(rays) * sizeof(float));
    if (casts.is_due.values[robot] == 0) continue;
    for (long ray = 0; ray < rays; ray += Bundle::MOST_RAYS) {
      Bundle bundle(casts, ray, casts.pose.values + 7 * robot);
      meet_ground(bundle, model, spread(robots.position, lane));
      for (int g : casts.visible) {
        meet_limb(bundle, model.geoms[g], robots.links[model.geoms[g].link], lane);
      }
      bundle.store(distances + ray, casts.reach[0]);
    }
  }
}
