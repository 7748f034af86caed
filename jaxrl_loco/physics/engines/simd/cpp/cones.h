// The cost of a contact, for each friction cone.
//
// Its argument x is the rows' accelerations less their references, with each friction row scaled
// by its coefficient. Around any x, both costs have the form
//
//     s(x) = 1/2 sum_i weights[i] (T x)_i^2
//
// with Hessian T^T W T and gradient T^T W T x. A cone is built at x, and `mix` applies its T to
// anything that has one entry for each row.
#pragma once

#include "robots.h"

// A one-sided quadratic on each edge, x_0 + x_i and x_0 - x_i.
template <int N>
struct Pyramid {
  static constexpr int ROWS = N;
  Real weights[N];
  Real leans[N];  // 1 or -1 if only one of row i's two edges pushes
  Int zone = {};
  static constexpr Mask is_curved = {};

  INLINE Pyramid(const Contact& contact, const Real (&x)[N]) {
    weights[0] = ZERO;
    UNROLLED (j, N - 1) {
      int i = j + 1;
      Mask exists = i < 3 ? splat(-1) : contact.condim > i;
      Mask ahead = exists & (x[0] + x[i] < 0), behind = exists & (x[0] - x[i] < 0);
      weights[i] = only(ahead, contact.weight) + only(behind, contact.weight);
      weights[0] += only(ahead & behind, weights[i]);
      leans[i] = to_real(behind - ahead);
      zone |= (ahead & (1 << 2 * j)) | (behind & (2 << 2 * j));
    }
  }

  template <class Row>
  INLINE void mix(Row (&rows)[N]) const {
    UNROLLED (j, N - 1) rows[j + 1] = plus(rows[j + 1], rows[0], leans[j + 1]);
  }
};

// With slip t = |x_1..|, a contact is free if x_0 >= t, and sticks if x_0 + k t <= 0. Between
// those it slides, at a cost of 1/2 weight k / (1 + k) (x_0 - t)^2.
template <int N>
struct Ellipse {
  static constexpr int ROWS = N;
  Real weights[N];
  Real direction[N];  // of the slip, if it slides
  Int zone;
  Mask is_curved;  // The cost is not a quadratic here, so one Newton step does not finish it.

  INLINE Ellipse(const Contact& contact, const Real (&x)[N]) {
    Real square = splat(TINY);
    UNROLLED (j, N - 1) square += x[j + 1] * x[j + 1];
    Real slip = sqrt(square);
    Mask sticks = x[0] + contact.friction_ratio * slip <= 0;
    Mask slides = ~sticks & (x[0] < slip) & (contact.weight > 0);
    Real inverse_slip = only(slides, 1 / slip);
    Real sliding = only(slides, contact.weight * contact.slide_share);
    weights[0] = sticks ? contact.weight : sliding;
    Real across =
        sticks ? contact.weight * contact.friction_ratio : sliding * (1 - x[0] * inverse_slip);
    UNROLLED (j, N - 1) {
      weights[j + 1] = across;
      direction[j + 1] = x[j + 1] * inverse_slip;
    }
    zone = (sticks & 1) | (slides & 2);
    is_curved = slides;
  }

  template <class Row>
  INLINE void mix(Row (&rows)[N]) const {
    Row along = rows[1] * direction[1];
    UNROLLED (j, N - 2) along = plus(along, rows[j + 2], direction[j + 2]);
    rows[0] = rows[0] - along;
    UNROLLED (j, N - 1) rows[j + 1] = plus(rows[j + 1], along, -direction[j + 1]);
  }
};

// The solver's first guess. It takes fewer steps from here than from the last answer.
template <class Cone>
INLINE void assume_sticking(Contact& contact) {
  Real x[Cone::ROWS] = {only(contact.weight > 0, splat(-1.f))};
  UNROLLED (r, Cone::ROWS) contact.rows[r].assumed = x[r];
  contact.zone = Cone(contact, x).zone;
}

// A contact's cost in its assumed zone, as a weighted sum of squares of mixed rows.
template <class Cone>
struct Squares {
  Real weights[Cone::ROWS], excess[Cone::ROWS];
  Spatial forces[Cone::ROWS];

  INLINE explicit Squares(const Contact& contact) {
    Real assumed[Cone::ROWS];
    UNROLLED (i, Cone::ROWS) {
      assumed[i] = contact.rows[i].assumed;
      excess[i] = contact.rows[i].excess;
      forces[i] = contact.rows[i].force;
    }
    const Cone cone(contact, assumed);
    cone.mix(excess);
    cone.mix(forces);
    UNROLLED (i, Cone::ROWS) weights[i] = cone.weights[i];
  }

  // On the second geom.
  INLINE Spatial force() const {
    Spatial sum = {};
    UNROLLED (i, Cone::ROWS) sum = plus(sum, forces[i], -weights[i] * excess[i]);
    return sum;
  }
};
