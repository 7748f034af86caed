// Numbers with one lane for each robot. No operation on them mixes lanes except `any`, which only
// ever skips work that would add zeros. So a robot's result never depends on its neighbours.
#pragma once

#if defined(__AVX512F__)
constexpr int LANES = 16;
#elif defined(__AVX2__)
constexpr int LANES = 8;
#else
constexpr int LANES = 4;
#endif

using Real = float __attribute__((vector_size(4 * LANES)));
using Int = int __attribute__((vector_size(4 * LANES)));
using Mask = Int;  // what a comparison gives: -1 where it holds, and 0 elsewhere

#define INLINE inline __attribute__((always_inline))
// A loop from 0 to a constant. Unrolling it keeps small vectors and matrices in registers.
#define UNROLLED(index, count) _Pragma("unroll") for (int index = 0; index < (count); ++index)

constexpr Real ZERO = {};
constexpr float FAR = 1e30f;
constexpr float TINY = 1e-20f;

INLINE Real splat(float x) { return x - ZERO; }
INLINE Int splat(int x) { return x + Int{}; }
INLINE Real only(Mask where, Real x) { return (Real)(where & (Int)x); }
INLINE bool any(Mask mask) { return __builtin_reduce_or(mask) < 0; }

// Where `a` is NaN these give `b`, so a clipped number is always safe to index with.
INLINE Real max(Real a, Real b) { return a > b ? a : b; }
INLINE Real min(Real a, Real b) { return a < b ? a : b; }
INLINE Real clip(Real x, Real low, Real high) { return min(max(x, low), high); }
INLINE Real clip(Real x, float low, float high) { return clip(x, splat(low), splat(high)); }

INLINE Real abs(Real x) { return __builtin_elementwise_abs(x); }
INLINE Real sqrt(Real x) { return __builtin_elementwise_sqrt(x); }
INLINE Real sign(Real x) { return __builtin_elementwise_copysign(splat(1.f), x); }
INLINE Int truncated(Real x) { return __builtin_convertvector(x, Int); }
INLINE Real to_real(Int x) { return __builtin_convertvector(x, Real); }

INLINE Real rounded(Real x) {
  constexpr float ROUNDER = 1.5f * (1 << 23);  // A float this large has no fraction.
  return (x + ROUNDER) - ROUNDER;
}

inline Real pow(Real x, float power) {
  for (int lane = 0; lane < LANES; ++lane) x[lane] = __builtin_powf(x[lane], power);
  return x;
}

INLINE Real gather(const float* values, Int index) {
  Real result;
  UNROLLED (lane, LANES) result[lane] = values[index[lane]];
  return result;
}

struct SinCos {
  Real sin, cos;
};

// Taylor series of the half angle, reduced to within a quarter turn, and then doubled.
INLINE SinCos sincos(Real angle) {
  constexpr float PI = 3.14159265f;
  Real turns = rounded(angle * (0.5f / PI));
  Real half = 0.5f * angle - PI * turns;
  Real square = half * half;
  Real sinc = splat(1.f / 6227020800);
  Real cos = splat(1.f / 479001600);
  constexpr float SINC_TERMS[] = {-1.f / 39916800, 1.f / 362880, -1.f / 5040,
                                  1.f / 120,       -1.f / 6,     1};
  constexpr float COS_TERMS[] = {-1.f / 3628800, 1.f / 40320, -1.f / 720, 1.f / 24, -1.f / 2, 1};
  UNROLLED (i, 6) {
    sinc = sinc * square + SINC_TERMS[i];
    cos = cos * square + COS_TERMS[i];
  }
  Real sin = half * sinc;
  return {2 * sin * cos, 1 - 2 * sin * sin};
}
