// Each shape against the floor, with the same points of contact as MuJoCo gives it.
#pragma once

#include "contacts.h"

// A geom as it stands now.
struct Solid {
  const Geom& geom;
  const GeomState& state;
  const Frame& link_frame;

  INLINE Frame frame() const { return link_frame * geom.placement.axes; }

  // Of a box, by one bit for each axis.
  INLINE void corners(Vec (&result)[8]) const {
    Frame axes = frame();
    UNROLLED (i, 8) {
      result[i] = state.centre;
      UNROLLED (k, 3)
        result[i] = plus(result[i], axes[k], splat(i >> k & 1 ? geom.size[k] : -geom.size[k]));
    }
  }
};

// `floor` is its height. Calls `add(touch, tangent)` for each point that might touch.
template <class Add>
INLINE void collide_plane(const Solid& solid, Real floor, Add add) {
  const Vec up = {ZERO, ZERO, splat(1.f)};
  const Vec left = {ZERO, splat(1.f), ZERO};
  auto sphere = [&](Vec centre, float radius) {
    return touch_of_sphere(centre, radius, centre.z - floor, up);
  };
  const float (&size)[3] = solid.geom.size;
  auto [centre, half_axis] = solid.state;

  switch (solid.geom.shape) {
    case SPHERE:
      return add(sphere(centre, size[0]), left);
    case CAPSULE: {
      Vec along = {half_axis.x, half_axis.y, ZERO};
      Vec tangent =
          select(dot(along, along) > 1e3f * TINY, normalised(along), {splat(1.f), ZERO, ZERO});
      add(sphere(centre + half_axis, size[0]), tangent);
      return add(sphere(centre - half_axis, size[0]), tangent);
    }
    case ELLIPSOID: {
      Frame axes = solid.frame();
      Vec stretched = {axes.x.z * size[0], axes.y.z * size[1], axes.z.z * size[2]};
      Vec top = normalised(stretched);
      return add(sphere(centre - axes * Vec{top.x * size[0], top.y * size[1], top.z * size[2]}, 0),
                 left);
    }
    case CYLINDER: {
      // The lowest point of each rim, and two more that make a triangle on the lower one.
      Frame axes = solid.frame();
      Vec axis = axes.z * -sign(axes.z.z);
      Vec downhill = axis * axis.z - up;
      Vec radial = select(dot(downhill, downhill) > 1e-12f, normalised(downhill), axes.x) * size[0];
      Vec lower = centre + axis * size[1];
      Vec sideways = cross(radial, axis) * 0.8660254f;
      add(sphere(lower + radial, 0), left);
      add(sphere(centre - axis * size[1] + radial, 0), left);
      add(sphere(lower - radial * 0.5f + sideways, 0), left);
      return add(sphere(lower - radial * 0.5f - sideways, 0), left);
    }
    case BOX: {
      Vec corners[8];
      solid.corners(corners);
      for (Vec corner : corners) {
        Touch touch = sphere(corner, 0);
        touch.distance = corner.z <= centre.z ? touch.distance : splat(FAR);
        add(touch, left);
      }
    }
  }
}
