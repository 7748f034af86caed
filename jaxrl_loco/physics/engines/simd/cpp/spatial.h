// Vectors, rotations and Featherstone's spatial algebra, over lanes.
//
// Unless it says otherwise, every quantity in the engine is in the world's axes, about the origin
// of the robot's base. Nothing is transformed from one link to the next, and float32 loses no
// precision however far the robot walks.
#pragma once

#include "lanes.h"

struct Vec {
  Real x, y, z;
  INLINE Real& operator[](int i) { return i == 0 ? x : i == 1 ? y : z; }
  INLINE Real operator[](int i) const { return i == 0 ? x : i == 1 ? y : z; }
};
INLINE Vec splat(const float (&v)[3]) { return {splat(v[0]), splat(v[1]), splat(v[2])}; }
INLINE Vec operator+(Vec a, Vec b) { return {a.x + b.x, a.y + b.y, a.z + b.z}; }
INLINE Vec operator-(Vec a, Vec b) { return {a.x - b.x, a.y - b.y, a.z - b.z}; }
INLINE Vec operator-(Vec a) { return {-a.x, -a.y, -a.z}; }
INLINE Vec operator*(Vec a, Real s) { return {a.x * s, a.y * s, a.z * s}; }
INLINE Vec operator*(Vec a, float s) { return a * splat(s); }
INLINE Real dot(Vec a, Vec b) { return a.x * b.x + a.y * b.y + a.z * b.z; }
INLINE Real norm(Vec a) { return sqrt(dot(a, a) + TINY); }
INLINE Vec normalised(Vec a) { return a * (1 / norm(a)); }
INLINE Vec abs(Vec a) { return {abs(a.x), abs(a.y), abs(a.z)}; }
INLINE Vec min(Vec a, Vec b) { return {min(a.x, b.x), min(a.y, b.y), min(a.z, b.z)}; }
INLINE Vec max(Vec a, Vec b) { return {max(a.x, b.x), max(a.y, b.y), max(a.z, b.z)}; }
INLINE Vec cross(Vec a, Vec b) {
  return {a.y * b.z - a.z * b.y, a.z * b.x - a.x * b.z, a.x * b.y - a.y * b.x};
}
INLINE Vec select(Mask where, Vec a, Vec b) {
  return {where ? a.x : b.x, where ? a.y : b.y, where ? a.z : b.z};
}

// a + b s, written out so that it compiles to fused multiply-adds.
INLINE Real plus(Real a, Real b, Real s) { return a + b * s; }
INLINE Vec plus(Vec a, Vec b, Real s) { return {a.x + b.x * s, a.y + b.y * s, a.z + b.z * s}; }

// The columns of a rotation matrix.
struct Frame {
  Vec x, y, z;
  INLINE Vec operator[](int i) const { return i == 0 ? x : i == 1 ? y : z; }
  INLINE Vec operator*(Vec v) const { return plus(plus(x * v.x, y, v.y), z, v.z); }
  INLINE Vec operator*(const float (&v)[3]) const { return *this * splat(v); }
  INLINE Frame operator*(const float (&axes)[3][3]) const {
    return {*this * axes[0], *this * axes[1], *this * axes[2]};
  }
  INLINE Vec inverse_times(Vec v) const { return {dot(x, v), dot(y, v), dot(z, v)}; }
};
INLINE Frame splat(const float (&axes)[3][3]) {
  return {splat(axes[0]), splat(axes[1]), splat(axes[2])};
}

struct Quat {
  Real w;
  Vec v;
  INLINE Quat operator*(Quat b) const {
    return {w * b.w - dot(v, b.v), plus(plus(cross(v, b.v), b.v, w), v, b.w)};
  }
  INLINE Frame frame() const {
    auto [x, y, z] = v;
    return {{1 - 2 * (y * y + z * z), 2 * (x * y + w * z), 2 * (x * z - w * y)},
            {2 * (x * y - w * z), 1 - 2 * (x * x + z * z), 2 * (y * z + w * x)},
            {2 * (x * z + w * y), 2 * (y * z - w * x), 1 - 2 * (x * x + y * y)}};
  }
};
INLINE Quat splat(const float (&q)[4]) {
  return {splat(q[0]), {splat(q[1]), splat(q[2]), splat(q[3])}};
}
INLINE Quat normalised(Quat q) {
  Real scale = 1 / sqrt(q.w * q.w + dot(q.v, q.v));
  return {q.w * scale, q.v * scale};
}

// A motion or a force.
struct Spatial {
  Vec angular, linear;
  INLINE Real& operator[](int i) { return i < 3 ? angular[i] : linear[i - 3]; }
  INLINE Real operator[](int i) const { return i < 3 ? angular[i] : linear[i - 3]; }
  INLINE Vec at(Vec point) const { return linear + cross(angular, point); }
};
INLINE Spatial operator+(Spatial a, Spatial b) {
  return {a.angular + b.angular, a.linear + b.linear};
}
INLINE Spatial operator-(Spatial a, Spatial b) {
  return {a.angular - b.angular, a.linear - b.linear};
}
INLINE Spatial operator*(Spatial a, Real s) { return {a.angular * s, a.linear * s}; }
INLINE Real dot(Spatial a, Spatial b) {
  return dot(a.angular, b.angular) + dot(a.linear, b.linear);
}
INLINE Spatial plus(Spatial a, Spatial b, Real s) {
  return {plus(a.angular, b.angular, s), plus(a.linear, b.linear, s)};
}
INLINE Spatial select(Mask where, Spatial a, Spatial b) {
  return {select(where, a.angular, b.angular), select(where, a.linear, b.linear)};
}

// A force through a point, or a unit rotation about an axis through one.
INLINE Spatial force_at(Vec point, Vec force) { return {cross(point, force), force}; }
INLINE Spatial rotation_about(Vec point, Vec axis) { return {axis, cross(point, axis)}; }

// The rates of change of a motion and of a force that are carried along at velocity `v`.
INLINE Spatial cross_motion(Spatial v, Spatial m) {
  return {cross(v.angular, m.angular), cross(v.angular, m.linear) + cross(v.linear, m.angular)};
}
INLINE Spatial cross_force(Spatial v, Spatial f) {
  return {cross(v.angular, f.angular) + cross(v.linear, f.linear), cross(v.angular, f.linear)};
}

template <int N>
struct Symmetric {
  Real upper[N * (N + 1) / 2];

  static constexpr int index(int i, int j) {
    return i > j ? i * (i + 1) / 2 + j : j * (j + 1) / 2 + i;
  }
  INLINE Real& operator()(int i, int j) { return upper[index(i, j)]; }
  INLINE Real operator()(int i, int j) const { return upper[index(i, j)]; }

  INLINE void operator+=(const Symmetric& other) {
    UNROLLED (i, N * (N + 1) / 2) upper[i] += other.upper[i];
  }

  template <class Vector>
  INLINE Vector operator*(Vector v) const {
    Vector product;
    UNROLLED (i, N) {
      product[i] = (*this)(i, 0) * v[0];
      UNROLLED (j, N - 1) product[i] += (*this)(i, j + 1) * v[j + 1];
    }
    return product;
  }

  // Adds the upper triangle of a b^T.
  template <class Vector>
  INLINE void add_outer(Vector a, Vector b) {
    UNROLLED (j, N) {
      UNROLLED (i, j + 1) (*this)(i, j) += a[i] * b[j];
    }
  }

  // Factors the first `size` rows as L D L^T, in place: L off the diagonal, and 1 / D on it.
  INLINE void factor(int size = N) {
    for (int k = 0; k < size; ++k) {
      Real inverse = 1 / (*this)(k, k);
      for (int i = size - 1; i > k; --i) {
        Real ratio = (*this)(k, i) * inverse;
        for (int j = k + 1; j <= i; ++j) (*this)(j, i) -= ratio * (*this)(k, j);
        (*this)(k, i) = ratio;
      }
      (*this)(k, k) = inverse;
    }
  }

  // The two halves of a solve, in place: x <- L^-1 x, and then x <- L^-T D^-1 x.
  template <class Vector>
  INLINE void reduce(Vector& x, int size = N) const {
    for (int i = 1; i < size; ++i) {
      for (int k = 0; k < i; ++k) x[i] -= (*this)(k, i) * x[k];
    }
  }
  template <class Vector>
  INLINE void expand(Vector& x, int size = N) const {
    for (int i = size - 1; i >= 0; --i) {
      x[i] *= (*this)(i, i);
      for (int k = size - 1; k > i; --k) x[i] -= (*this)(i, k) * x[k];
    }
  }
};

struct Inertia {
  Real mass;
  Vec moment;  // mass times centre
  Symmetric<3> rotational;

  INLINE Spatial operator*(Spatial a) const {
    return {rotational * a.angular + cross(moment, a.linear),
            plus(cross(a.angular, moment), a.linear, mass)};
  }

  // From a frame with these axes and this origin to the one that they are given in.
  INLINE Inertia moved(const Frame& axes, Vec origin) const {
    Vec turned = axes * moment;
    Inertia result = {mass, plus(turned, origin, mass), {}};
    Real trace = dot(origin, turned + result.moment);
    UNROLLED (j, 3) {
      Vec scaled = rotational * Vec{axes.x[j], axes.y[j], axes.z[j]};
      UNROLLED (i, j + 1) {
        Real entry = dot(Vec{axes.x[i], axes.y[i], axes.z[i]}, scaled);
        entry = entry - origin[i] * result.moment[j] - turned[i] * origin[j];
        result.rotational(i, j) = i == j ? entry + trace : entry;
      }
    }
    return result;
  }

  INLINE void operator+=(const Inertia& other) {
    mass += other.mass;
    moment = moment + other.moment;
    rotational += other.rotational;
  }

  INLINE void add_to(Symmetric<6>& matrix) const {
    UNROLLED (i, 6) matrix.upper[i] += rotational.upper[i];
    UNROLLED (i, 3) {
      int j = (i + 1) % 3, k = (i + 2) % 3;
      matrix(3 + i, 3 + i) += mass;
      matrix(k, 3 + j) += moment[i];
      matrix(j, 3 + k) -= moment[i];
    }
  }
};
