// Stage 5: the accelerations, by Newton's method on MuJoCo's convex cost
//
//     1/2 (a - a_free)^T M (a - a_free) + s(J a - a_ref)
//
// A ground contact's Hessian is a block on its own link, and a joint's is one number. So the
// Newton system is a tree, but for the contacts between limbs.
//
// Each constraint is in some zone: sticking, sliding or free. The solver guesses the zones, takes
// the full step that is exact for them, and guesses again from where it lands, until they hold.
#pragma once

#include "line_search.h"
#include "woodbury.h"

// Full steps nearly always settle within this many. Later ones have a line search, which is sure
// to.
constexpr int FULL_STEPS = 6;

// Sizes of a step, as the speed whose kinetic energy it is worth over one timestep, m/s. The error
// after a small step is far smaller still, provided that no constraint changed its zone.
constexpr float NEGLIGIBLE_SPEED = 3e-5f;
constexpr float SMALL_SPEED = 1e-3f;

template <class Cone>
INLINE void add_ground_contact(Contact& contact, Load& load) {
  const Squares<Cone> cost(contact);
  UNROLLED (r, Cone::ROWS) {
    Spatial weighted = cost.forces[r] * cost.weights[r];
    load.inertia.add_outer(weighted, cost.forces[r]);
    load.force = plus(load.force, weighted, -cost.excess[r]);
  }
}

template <int ROWS>
INLINE void project_step(Contact& contact, Spatial step) {
  UNROLLED (r, ROWS) contact.rows[r].step = dot(contact.rows[r].force, step);
}

// Sets the links' and the contacts' `step`. Returns the Newton decrement, step^T H step.
template <class Cone>
INLINE Real find_newton_step(Robots& robots) {
  const int link_count = robots.model.links.size;
  Reduced force;
  factor_tree(robots, force, [&](int i, Load& load) __attribute__((always_inline)) {
    LinkState& link = robots.links[i];
    load.force = load.force - link.residual;
    for (int c = 0; c < link.contact_count; ++c) {
      add_ground_contact<Cone>(robots.ground_contacts[link.first_contact + c], load);
    }
    if (i == 0) return;
    Slope cost = joint_cost(link.constraints, link.constraints.zone, link.acceleration);
    load.joint_inertia = link.armature + cost.second;
    load.torque = -link.joint_residual - cost.first;
  });

  Real decrement = robots.limb_contact_count ? add_limb_contacts<Cone>(robots, force) : ZERO;
  decrement += inner(robots, force, force, ~LinkSet{0} >> (MAX_LINKS - link_count));
  expand_tree(robots, force);

  for (int i = 0; i < link_count; ++i) {
    const LinkState& link = robots.links[i];
    for (int c = 0; c < link.contact_count; ++c) {
      project_step<Cone::ROWS>(robots.ground_contacts[link.first_contact + c], link.step);
    }
  }
  for (int slot = 0; slot < robots.limb_contact_count; ++slot) {
    project_step<Cone::ROWS>(robots.limb_contacts[slot], relative_step(robots, slot));
  }
  return decrement;
}

struct Landing {
  Mask changes_zone;  // Some constraint is not in the zone that the step assumed.
  Mask is_curved;     // Some constraint's zone has a cost that is not a quadratic.
};

// Moves the accelerations, and sets the zones for the next step: predicted ones, or the true.
template <class Cone>
INLINE Landing take_step(Robots& robots, Real length, bool predicts) {
  Landing landing = {};
  robots.base_acceleration = plus(robots.base_acceleration, robots.links[0].step, length);
  for (int i = 0; i < robots.model.links.size; ++i) {
    LinkState& link = robots.links[i];
    link.residual = plus(link.residual, link.inertia * link.step, length);
    if (i == 0) continue;
    link.acceleration += length * link.joint_step;
    link.joint_residual += length * link.joint_step * link.armature;
    float hardness = predicts ? robots.model.links[i].friction_hardness : 0;
    JointZone zone = predict_zone(link.constraints, link.acceleration, hardness);
    landing.changes_zone |= zone != link.constraints.zone;
    link.constraints.zone = zone;
  }
  robots.for_each_contact([&](Contact& contact) {
    Real x[Cone::ROWS];
    UNROLLED (r, Cone::ROWS) {
      Contact::Row& row = contact.rows[r];
      x[r] = row.assumed = row.excess += length * row.step;
    }
    const Cone cone(contact, x);
    landing.changes_zone |= cone.zone != contact.zone;
    landing.is_curved |= cone.is_curved;
    contact.zone = cone.zone;
  });
  return landing;
}

// A lane that has converged moves no further, however long its neighbours go on.
template <class Cone>
void solve_constraints(Robots& robots) {
  robots.for_each_contact(assume_sticking<Cone>);
  const float timestep = robots.options.timestep;
  const Real energy_scale = robots.mass / (timestep * timestep);
  const int iterations = robots.options.iterations;
  const int full_steps = iterations < 2 * FULL_STEPS ? (iterations + 1) / 2 : FULL_STEPS;
  Mask is_done = {};
  for (int i = 0; i < iterations && any(~is_done); ++i) {
    const Real decrement = find_newton_step<Cone>(robots);
    // Written so that NaN counts as small: a robot that has diverged must not hold up the rest.
    auto is_under = [&](float speed) { return ~(decrement > speed * speed * energy_scale); };
    Mask is_settled = is_done;
    Real length = splat(1.f);
    if (i >= full_steps) {
      is_settled |= is_under(NEGLIGIBLE_SPEED);
      length = search_line<Cone>(robots, decrement, is_settled);
    }
    const Landing landing = take_step<Cone>(robots, only(~is_done, length), i + 1 < full_steps);
    Mask is_exact =
        ~landing.changes_zone & (length == 1) & (~landing.is_curved | is_under(SMALL_SPEED));
    is_done = is_settled | is_exact;
  }
  robots.unconverged |= ~is_done;
}
