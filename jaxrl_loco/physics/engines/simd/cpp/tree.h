// Solving H a = f by the articulated-body algorithm, where H is the mass matrix plus a 6x6 block on
// any link and a number on any joint. That takes time linear in the links.
#pragma once

#include "robots.h"

// What one link adds to H and to f.
struct Load {
  Symmetric<6> inertia;
  Spatial force;
  Real joint_inertia, torque;
};

// From the leaves to the base: factors H, and reduces f. `add_load(i, load)` adds link i's terms
// to its mass matrix, and sets those of its joint.
template <class AddLoad>
INLINE void factor_tree(Robots& robots, Reduced& reduced, AddLoad add_load) {
  const Table<Link> links = robots.model.links;
  LinkSet has_waiting = 0;  // links that have been given a side branch's load
  Load load = {};           // is carried straight down an unbranched chain
  for (int i = links.size - 1;; --i) {
    LinkState& link = robots.links[i];
    if (has(has_waiting, i)) {
      load.inertia += robots.branch_inertias[i];
      load.force = load.force + robots.branch_forces[i];
    }
    link.inertia.add_to(load.inertia);
    add_load(i, load);
    if (i == 0) break;

    Spatial along_axis = load.inertia * link.axis;
    link.inverse_pivot = 1 / (load.joint_inertia + dot(along_axis, link.axis));
    link.coupling = along_axis * link.inverse_pivot;
    reduced.joints[i] = load.torque + dot(link.axis, load.force);
    load.inertia.add_outer(Spatial{} - along_axis, link.coupling);
    load.force = plus(load.force, link.coupling, -reduced.joints[i]);

    if (int parent = links[i].parent; parent != i - 1) {
      if (has(has_waiting, parent)) {
        load.inertia += robots.branch_inertias[parent];
        load.force = load.force + robots.branch_forces[parent];
      }
      robots.branch_inertias[parent] = load.inertia;
      robots.branch_forces[parent] = load.force;
      has_waiting |= LinkSet{1} << parent;
      load = {};
    }
  }
  load.inertia.factor();
  load.inertia.reduce(load.force);
  robots.base_factor = load.inertia;
  reduced.base = load.force;
}

// a^T H^-1 b, of the forces that these were reduced from. One of them is zero outside `links`.
INLINE Real inner(const Robots& robots, const Reduced& a, const Reduced& b, LinkSet links) {
  Real sum = ZERO;
  UNROLLED (k, 6) sum += a.base[k] * b.base[k] * robots.base_factor(k, k);
  for (links &= ~LinkSet{1}; links; links &= links - 1) {
    int i = __builtin_ctzll(links);
    sum += a.joints[i] * b.joints[i] * robots.links[i].inverse_pivot;
  }
  return sum;
}

// From the base to the leaves: sets each link's `step` and `joint_step` to the solution.
INLINE void expand_tree(Robots& robots, const Reduced& reduced) {
  const Table<Link> links = robots.model.links;
  Spatial base = reduced.base;
  robots.base_factor.expand(base);
  robots.links[0].step = base;
  for (int i = 1; i < links.size; ++i) {
    LinkState& link = robots.links[i];
    const Spatial parent = robots.links[links[i].parent].step;
    link.joint_step = reduced.joints[i] * link.inverse_pivot - dot(link.coupling, parent);
    link.step = plus(parent, link.axis, link.joint_step);
  }
}
