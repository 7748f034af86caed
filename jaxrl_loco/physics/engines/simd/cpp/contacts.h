// From where two surfaces touch to the rows of a constraint, in each lane's next free slot.
#pragma once

#include "robots.h"
#include "softness.h"

// Where a surface is nearest to a geom.
struct Touch {
  Real distance;  // negative inside
  Vec point;      // half way between them
  Vec normal;     // towards the geom
};

INLINE Touch select(Mask where, Touch a, Touch b) {
  return {where ? a.distance : b.distance, select(where, a.point, b.point),
          select(where, a.normal, b.normal)};
}

// From the distance between a surface and the sphere's centre.
INLINE Touch touch_of_sphere(Vec centre, float radius, Real distance, Vec normal) {
  return {distance - radius, plus(centre, normal, -0.5f * (distance + radius)), normal};
}

// Of the second geom, relative to the first.
struct Approach {
  int geoms[2];
  Spatial velocity;
  Real inverse_weight;
};

// A pyramid's edges lie along the tangents, so these must be MuJoCo's.
INLINE Vec usual_tangent(Vec normal) {
  Mask is_upright = abs(normal.y) < 0.5f;
  Vec guide = {ZERO, only(is_upright, splat(1.f)), only(~is_upright, splat(1.f))};
  return normalised(plus(guide, normal, -dot(guide, normal)));
}

// Writes one contact into the lanes `here` of a slot. In a new slot, the others get no contact.
template <bool IS_NEW>
void write_contact(const Robots& robots, const Material& material, const Approach& approach,
                   const Touch& touch, Vec tangent, Mask here, Contact& contact) {
  const Options& options = robots.options;
  Real sliding = splat(material.friction[0]), twisting = splat(material.friction[1]);
  if (material.is_grip) {
    sliding = max(robots.grip_friction[0], sliding);
    twisting = max(robots.grip_friction[1], twisting);
  }
  Real ratio = options.impratio / (sliding * sliding);
  Spring spring =
      spring_of(material.softness, touch.distance - material.margin, approach.inverse_weight);
  Real weight = spring.weight;
  if (material.condim == 1) {
    sliding = ZERO;
    ratio = splat(1.f);
    if (!options.is_elliptic) weight *= 0.25f;  // The pyramid's four edges coincide.
  } else if (!options.is_elliptic) {
    weight *= ratio / (2 + 2 * sliding * sliding);
  }

  auto put = [&]<class T>(T& field, T value, T nothing = {}) {
    field = here ? value : IS_NEW ? nothing : field;
  };
  put(contact.weight, weight);
  put(contact.friction_ratio, ratio);
  put(contact.slide_share, ratio / (1 + ratio));
  put(contact.condim, splat(material.condim));
  UNROLLED (end, 2) put(contact.geoms[end], splat(approach.geoms[end]), splat(-1));

  auto put_row = [&](int r, Spatial force, Real reference) __attribute__((always_inline)) {
    Contact::Row& row = contact.rows[r];
    UNROLLED (k, 6) put(row.force[k], force[k]);
    put(row.excess, material.softness.damping * dot(force, approach.velocity) - reference);
  };
  const Vec across = cross(touch.normal, tangent);
  put_row(0, force_at(touch.point, touch.normal), spring.reference);
  put_row(1, force_at(touch.point, tangent * sliding), ZERO);
  put_row(2, force_at(touch.point, across * sliding), ZERO);
  if (options.contact_rows == 3) return;
  const float rolling = material.condim > 4 ? material.friction[2] : 0;
  put_row(3, {touch.normal * (material.condim > 3 ? twisting : ZERO), {}}, ZERO);
  put_row(4, {tangent * rolling, {}}, ZERO);
  put_row(5, {across * rolling, {}}, ZERO);
}

// Hands out a list's slots. Each lane takes them in order, so a list is only as long as its
// fullest lane needs, and a robot's entries are in the same places beside any neighbours.
class Slots {
 public:
  Slots(int capacity, Mask& overflow) : capacity_(capacity), overflow_(overflow) {}
  int size() const { return size_; }

  // Calls `fill(slot, lanes, is_new)` for each slot that the lanes `wanting` are given.
  template <class Fill>
  INLINE void take(Mask wanting, Fill fill) {
    overflow_ |= wanting & (used_ == capacity_);
    for (int slot = 0; slot <= size_ && slot < capacity_; ++slot) {
      Mask here = wanting & (used_ == slot);
      if (!any(here)) continue;
      fill(slot, here, slot == size_);
      if (slot == size_) {
        ++size_;
        break;
      }
    }
    used_ -= wanting & (used_ < capacity_);
  }

 private:
  int capacity_, size_ = 0;
  Int used_ = {};
  Mask& overflow_;
};
