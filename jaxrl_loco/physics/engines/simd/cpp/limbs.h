// Stage 4: contacts between the robot's own capsules. A sphere is a capsule with no length.
#pragma once

#include "contacts.h"

// From a point on the first capsule's axis to the nearest on the second's.
struct Bridge {
  Vec start, span;
};

INLINE Bridge bridge_between(const GeomState& first, const GeomState& second) {
  const Vec apart = second.centre - first.centre, u = first.half_axis, v = second.half_axis;
  const Real uu = dot(u, u) + 1e-12f, vv = dot(v, v) + 1e-12f, uv = dot(u, v);
  const Real along_u = dot(apart, u), along_v = dot(apart, v);
  Real s = clip((along_u * vv - along_v * uv) / max(uu * vv - uv * uv, splat(1e-30f)), -1, 1);
  Real t = clip((s * uv - along_v) / vv, -1, 1);
  s = clip((t * uv + along_u) / uu, -1, 1);
  return {plus(first.centre, u, s), plus(plus(apart, v, t), u, -s)};
}

inline void add_limb_contact(Robots& robots, const Pair& pair, const Bridge& bridge, Mask touches,
                             Slots& slots) {
  const Geom& first = robots.model.geoms[pair.first];
  const Geom& second = robots.model.geoms[pair.second];
  Real length = norm(bridge.span);
  Vec normal = select(length > 1e-7f, bridge.span * (1 / length), {splat(1.f), ZERO, ZERO});
  const Touch touch =
      touch_of_sphere(bridge.start + bridge.span, second.size[0], length - first.size[0], normal);

  const LinkState &from = robots.links[first.link], &to = robots.links[second.link];
  const Approach approach = {
      {pair.first, pair.second},
      to.velocity - from.velocity,
      robots.inverse_weights[first.body] + robots.inverse_weights[second.body]};
  slots.take(touches, [&](int slot, Mask here, bool is_new) {
    Contact& contact = robots.limb_contacts[slot];
    auto& ends = robots.limb_ends[slot];
    if (is_new) ends = {{splat(-1), splat(-1)}, 0, 0};
    auto write = is_new ? write_contact<true> : write_contact<false>;
    write(robots, pair.material, approach, touch, usual_tangent(normal), here, contact);
    UNROLLED (end, 2) {
      int link = end ? second.link : first.link;
      ends.links[end] = here ? splat(link) : ends.links[end];
      ends.touching |= LinkSet{1} << link;
      for (; link > 0; link = robots.model.links[link].parent) ends.moved |= LinkSet{1} << link;
    }
  });
}

inline void collide_limbs(Robots& robots) {
  Slots slots(MAX_LIMB_CONTACTS, robots.overflow);
  for (const Pair& pair : robots.model.pairs) {
    const GeomState &first = robots.geoms[pair.first], &second = robots.geoms[pair.second];
    Vec apart = second.centre - first.centre;
    Mask touches = dot(apart, apart) < pair.reach * pair.reach;
    if (!any(touches)) continue;
    const Bridge bridge = bridge_between(first, second);
    float range = robots.model.geoms[pair.first].size[0] + robots.model.geoms[pair.second].size[0] +
                  pair.material.margin;
    touches &= dot(bridge.span, bridge.span) < range * range;
    if (any(touches)) add_limb_contact(robots, pair, bridge, touches, slots);
  }
  robots.limb_contact_count = slots.size();
}
