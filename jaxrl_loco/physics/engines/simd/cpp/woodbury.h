// A contact between two limbs closes a loop, so its Hessian is no part of the tree's. Its rows R
// are added to the Newton step by the Woodbury identity:
//
//     z = (1 + R H^-1 R^T)^-1 (x + R H^-1 f)        step = H^-1 (f - R^T z)
//
// Here each row of R and x is scaled by the root of its weight.
#pragma once

#include "cones.h"
#include "tree.h"

// 1 in the lanes where a limb contact's second geom is on this link, and -1 where its first is.
INLINE Real side_of(const Robots& robots, int slot, int link) {
  const Int(&ends)[2] = robots.limb_ends[slot].links;
  return to_real((ends[0] == link) - (ends[1] == link));
}

// The backward pass of `factor_tree`, for each row's equal and opposite forces on two links.
template <int ROWS>
INLINE void reduce_rows(const Robots& robots, int slot, const Spatial (&forces)[ROWS],
                        Reduced* reduced) {
  const Table<Link> links = robots.model.links;
  const auto& ends = robots.limb_ends[slot];
  Spatial carried[MAX_LINKS][ROWS];
  for (int i = 0; i < links.size; ++i) {
    if (i && !has(ends.moved, i)) continue;
    Real side = side_of(robots, slot, i);
    UNROLLED (r, ROWS) carried[i][r] = forces[r] * side;
  }
  for (int i = links.size - 1; i; --i) {
    if (!has(ends.moved, i)) continue;
    const LinkState& link = robots.links[i];
    UNROLLED (r, ROWS) {
      Real torque = reduced[r].joints[i] = dot(link.axis, carried[i][r]);
      Spatial& parent = carried[links[i].parent][r];
      parent = parent + plus(carried[i][r], link.coupling, -torque);
    }
  }
  UNROLLED (r, ROWS) {
    robots.base_factor.reduce(carried[0][r]);
    reduced[r].base = carried[0][r];
  }
}

// Takes R^T z from the reduced force. Returns |R step|^2.
template <class Cone>
Real add_limb_contacts(Robots& robots, Reduced& force) {
  constexpr int ROWS = Cone::ROWS;
  const int size = ROWS * robots.limb_contact_count;
  Reduced* rows = robots.limb_rows;
  auto moved = [&](int row) { return robots.limb_ends[row / ROWS].moved; };

  Real x[ROWS * MAX_LIMB_CONTACTS], z[ROWS * MAX_LIMB_CONTACTS];
  for (int slot = 0; slot < robots.limb_contact_count; ++slot) {
    Squares<Cone> cost(robots.limb_contacts[slot]);
    UNROLLED (r, ROWS) {
      Real root = sqrt(cost.weights[r]);
      cost.forces[r] = cost.forces[r] * root;
      x[ROWS * slot + r] = cost.excess[r] * root;
    }
    reduce_rows(robots, slot, cost.forces, rows + ROWS * slot);
  }

  auto& system = robots.limb_system;
  for (int j = 0; j < size; ++j) {
    for (int i = 0; i <= j; ++i)
      system(i, j) = inner(robots, rows[i], rows[j], moved(i) & moved(j));
    system(j, j) += 1;
    z[j] = x[j] + inner(robots, rows[j], force, moved(j));
  }
  system.factor(size);
  system.reduce(z, size);
  system.expand(z, size);

  Real square = ZERO;
  for (int j = 0; j < size; ++j) {
    force.base = plus(force.base, rows[j].base, -z[j]);
    for (LinkSet links = moved(j); links; links &= links - 1) {
      int i = __builtin_ctzll(links);
      force.joints[i] -= rows[j].joints[i] * z[j];
    }
    square += (z[j] - x[j]) * (z[j] - x[j]);
  }
  return square;
}

// The step of a limb contact's second link, relative to its first.
INLINE Spatial relative_step(const Robots& robots, int slot) {
  Spatial sum = {};
  for (LinkSet links = robots.limb_ends[slot].touching; links; links &= links - 1) {
    int i = __builtin_ctzll(links);
    sum = plus(sum, robots.links[i].step, side_of(robots, slot, i));
  }
  return sum;
}
