// MuJoCo's soft constraints: from a violation to a reference acceleration and a weight.
#pragma once

#include "lanes.h"
#include "model.h"

struct Spring {
  Real reference;  // a_ref at rest: -k d r
  Real weight;     // 1 / R = d / ((1 - d) A)
};

// `gap` is r, which is negative when violated. `inverse_weight` is A, MuJoCo's estimate of the
// constraint's inverse inertia.
INLINE Spring spring_of(const Softness& softness, Real gap, Real inverse_weight) {
  Real x = min(abs(gap) * softness.inverse_width, splat(1.f));
  Mask is_low = x < softness.midpoint;
  Real share = is_low ? splat(softness.midpoint) : splat(1 - softness.midpoint);
  Real part = is_low ? x : 1 - x;
  part = softness.power == 2 ? part * part / share : share * pow(part / share, softness.power);
  x = is_low ? part : 1 - part;
  Real impedance = softness.least + (softness.most - softness.least) * x;
  return {-softness.stiffness * impedance * gap, impedance / ((1 - impedance) * inverse_weight)};
}
