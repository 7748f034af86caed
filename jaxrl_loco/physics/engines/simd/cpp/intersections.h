// Where rays meet shapes. Here a lane is a ray, and all the lanes belong to one robot.
#pragma once

#include "model.h"
#include "spatial.h"

struct Rays {
  Vec origin, direction;  // a unit vector
  Real length;            // to the nearest surface so far

  INLINE Vec end() const { return plus(origin, direction, length); }
  INLINE void stop_at(Mask hits, Real distance) {
    length = (hits & (distance >= 0)) ? min(distance, length) : length;
  }
};

// The stretch of each line that is inside a convex shape.
struct Chord {
  Real enters = splat(FAR), leaves = splat(-FAR);

  INLINE Mask exists() const { return enters <= leaves; }
  INLINE Chord within(Chord other) const {
    return {max(enters, other.enters), min(leaves, other.leaves)};
  }
  INLINE void include(Chord part) {
    enters = part.exists() ? min(enters, part.enters) : enters;
    leaves = part.exists() ? max(leaves, part.leaves) : leaves;
  }
  // As in MuJoCo, a ray that starts inside meets the surface on its way out.
  INLINE void stop(Rays& rays) const { rays.stop_at(exists(), enters >= 0 ? enters : leaves); }
};

// Where |start + t rate| <= half_width.
INLINE Chord slab(Real start, Real rate, Real half_width) {
  Real inverse = sign(rate) / max(abs(rate), splat(TINY));
  Real first = (-half_width - start) * inverse, second = (half_width - start) * inverse;
  return {min(first, second), max(first, second)};
}

// Where |start + t rate| <= radius.
INLINE Chord ball(Vec start, Vec rate, float radius) {
  Real speed = dot(rate, rate) + TINY;
  Real nearest = -dot(start, rate) / speed;
  Vec miss = plus(start, rate, nearest);
  Real room = radius * radius - dot(miss, miss);
  Real half = sqrt(max(room, ZERO) / speed);
  return {room < 0 ? splat(FAR) : nearest - half, nearest + half};
}

INLINE void meet_box(Rays& rays, Vec centre, const Frame& frame, const float (&size)[3]) {
  Vec start = frame.inverse_times(rays.origin - centre), rate = frame.inverse_times(rays.direction);
  Chord chord = slab(start.x, rate.x, splat(size[0]));
  chord = chord.within(slab(start.y, rate.y, splat(size[1])));
  chord.within(slab(start.z, rate.z, splat(size[2]))).stop(rays);
}

// A sphere is a capsule of no length.
INLINE void meet_capsule(Rays& rays, Vec centre, Vec axis, float radius, float half_length) {
  Vec start = rays.origin - centre;
  Real along = dot(start, axis), rate = dot(rays.direction, axis);
  Chord chord;
  chord.include(ball(plus(start, axis, -along), plus(rays.direction, axis, -rate), radius)
                    .within(slab(along, rate, splat(half_length))));
  chord.include(ball(start - axis * half_length, rays.direction, radius));
  chord.include(ball(start + axis * half_length, rays.direction, radius));
  chord.stop(rays);
}

INLINE void meet_plane(Rays& rays, Real height) {
  rays.stop_at(rays.direction.z < -1e-9f, (height - rays.origin.z) / rays.direction.z);
}

// A height field's triangles are bounded by the lines on which u, v or u - v is a whole number of
// cells. Between two crossings of those, a ray's clearance is linear, so its zero is exact.
inline void meet_height_field(Rays& rays, const Model& model, Vec base) {
  const Options& options = *model.options;
  Real start[3], rate[3];
  Chord over = {ZERO, rays.length};
  UNROLLED (k, 2) {
    const Real half = splat(0.5f * float(options.field_size[k] - 1));
    start[k] = ((base[k] - options.field_corner[k]) + rays.origin[k]) / options.cell_size[k];
    rate[k] = rays.direction[k] / options.cell_size[k];
    over = over.within(slab(start[k] - half, rate[k], half));
  }
  start[2] = start[0] - start[1];
  rate[2] = rate[0] - rate[1];

  auto clearance = [&](Real distance) {
    Real u = start[0] + distance * rate[0], v = start[1] + distance * rate[1];
    const int stride = options.field_size[0];
    Int column = truncated(clip(u, 0, float(stride - 2)));
    Int row = truncated(clip(v, 0, float(options.field_size[1] - 2)));
    u -= to_real(column);
    v -= to_real(row);
    const Int at = row * stride + column;
    const float* heights = model.heights.rows;
    Real near = gather(heights, at), far = gather(heights, at + stride + 1);
    Real side = gather(heights, at + (u > v ? splat(1) : splat(stride)));
    Real ground = near + max(u, v) * (side - near) + min(u, v) * (far - side);
    return base.z + rays.origin.z + distance * rays.direction.z - ground;
  };

  Real here = over.enters, spacing[3], crossing[3];
  UNROLLED (k, 3) {
    Real place = (start[k] + here * rate[k]) * sign(rate[k]);
    spacing[k] = 1 / max(abs(rate[k]), splat(1e-9f));
    crossing[k] = here + (rounded(place + 0.5f) - place) * spacing[k];
  }
  Real above = clearance(here);
  for (Mask goes_on = here < over.leaves; any(goes_on);) {
    const Real next = min(min(crossing[0], crossing[1]), min(crossing[2], over.leaves));
    UNROLLED (k, 3) crossing[k] += only(crossing[k] <= next, spacing[k]);
    const Real then = clearance(next);
    const Mask hits = goes_on & (above * then <= 0);
    rays.stop_at(hits, here + (next - here) * above / (above - then));
    goes_on &= ~hits & (next < over.leaves);
    here = next;
    above = then;
  }
}
