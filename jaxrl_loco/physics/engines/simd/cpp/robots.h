// The working state of one vector of robots. The stages of a step fill it in, in turn.
#pragma once

#include "model.h"
#include "spatial.h"

// A robot with more than these reports an overflow.
constexpr int MAX_GROUND_CONTACTS = 12;  // on one link
constexpr int MAX_LIMB_CONTACTS = 16;
constexpr int MAX_NEAR_BOXES = 32;

using LinkSet = unsigned long long;  // a bit for each
INLINE bool has(LinkSet links, int link) { return links >> link & 1; }

struct JointZone {
  Real slip;  // 1 or -1, or 0 if it sticks
  Mask is_stopped;
};

// The cost of a joint's dry friction and of its nearer limit, as joints.h defines it.
struct JointConstraints {
  Real friction, friction_weight, friction_reference;
  Real limit_weight, limit_reference, limit_side;
  JointZone zone;  // that the next Newton step assumes
};

struct LinkState {
  // What the solver reads on every iteration.
  Spatial axis;  // the link's motion for a unit of its joint's
  Inertia inertia;
  Real armature;
  JointConstraints constraints;
  Real acceleration;    // the joint's
  Spatial residual;     // M a + bias - applied force: this link's share,
  Real joint_residual;  // and its joint's
  Spatial coupling;     // of the factored tree
  Real inverse_pivot;
  Real joint_step;  // a Newton step, as the joint's acceleration
  Spatial step;     // and as the link's
  int first_contact, contact_count;

  // What is read once in a step.
  Real position, speed;  // the joint's
  Frame frame;
  Vec origin;
  Spatial velocity;
  Spatial drift;  // the link's acceleration if no joint had any
  Real torque, implicit_damping;

  // What lasts for a call.
  Inertia own_inertia;  // in the link's frame
  Real kp, kd, inverse_weight, peak_torque;
};

// Each lane packs its own contacts into the first slots, so a slot holds different geoms in
// different lanes. A lane that has no contact in it has no weight.
struct Contact {
  Real weight;                       // 1 / R, along the normal
  Real friction_ratio, slide_share;  // k and k / (1 + k), of an elliptic cone
  Int condim;
  Int zone;
  Int geoms[2];  // The normal points from the first to the second. The ground is -1.
  struct Row {
    Spatial force;  // on the second geom. A friction row's is scaled by its coefficient.
    Real excess;    // its acceleration less the reference, J a - a_ref
    Real assumed;   // the excess that the next Newton step takes its zone from
    Real step;      // the change in the excess over a Newton step
  } rows[6];
};

struct GeomState {
  Vec centre;
  Vec half_axis;  // of a capsule or a cylinder
};

struct NearBox {
  Vec low, high, centre, size;
  Frame frame;
};

// Forces after the tree's backward pass: H^-1 = L^-T D^-1 L^-1, and this is L^-1 f.
struct Reduced {
  Spatial base;
  Real joints[MAX_LINKS];
};

struct Robots {
  const Model& model;
  const Options& options;

  Vec position;  // of the base, in the world
  Quat orientation;
  Vec velocity, spin;  // as in qvel, so the spin is in the base's frame
  Spatial base_acceleration;
  Vec base_centre;  // of mass, in its frame
  Spatial wrench;   // about that
  Real grip_friction[2];
  Real mass;
  Mask unconverged, overflow;

  LinkState links[MAX_LINKS];
  Symmetric<6> base_factor;
  Symmetric<6> branch_inertias[MAX_LINKS];
  Spatial branch_forces[MAX_LINKS];

  Real inverse_weights[MAX_BODIES];
  GeomState geoms[MAX_GEOMS];
  int near_box_count;
  NearBox near_boxes[MAX_NEAR_BOXES];

  int ground_contact_count;
  Contact ground_contacts[MAX_LINKS * MAX_GROUND_CONTACTS];  // link by link

  int limb_contact_count;
  Contact limb_contacts[MAX_LIMB_CONTACTS];
  struct {
    Int links[2];
    LinkSet touching;  // in any lane
    LinkSet moved;     // those, and their ancestors
  } limb_ends[MAX_LIMB_CONTACTS];
  Reduced limb_rows[6 * MAX_LIMB_CONTACTS];
  Symmetric<6 * MAX_LIMB_CONTACTS> limb_system;

  template <class Visit>
  INLINE void for_each_contact(Visit visit) {
    for (int c = 0; c < ground_contact_count; ++c) visit(ground_contacts[c]);
    for (int c = 0; c < limb_contact_count; ++c) visit(limb_contacts[c]);
  }

  // All else is left uninitialised, so that what a small model never uses is never paged in.
  explicit Robots(const Model& model) : model(model), options(*model.options) {}
};
