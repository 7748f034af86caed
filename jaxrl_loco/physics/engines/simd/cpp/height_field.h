// Spheres against a height field, whose cells are each two triangles, split as MuJoCo splits them.
#pragma once

#include "contacts.h"

// A height field as an obstacle: ground.h says what one provides.
class FieldObstacle {
 public:
  FieldObstacle(const Robots& robots, float margin)
      : model_(robots.model), options_(robots.options), base_(robots.position), margin_(margin) {}

  // No ground within a geom's reach of this point is higher.
  INLINE Real ceiling(Vec point) const {
    return gather(model_.ceilings.rows, index(cell(point, 0, 0), cell(point, 1, 0))) - base_.z;
  }

  // The nearest point, and a second face if the sphere lies in a crease.
  template <class Add>
  void touch_sphere(Vec centre, float radius, Add add) const {
    Search found = search(centre, radius);
    if (!any(found.nearest.distance < radius + margin_)) return;
    Mask is_first = dot(found.faces[0].normal, found.nearest.normal) > SAME_DIRECTION;
    Candidate other = choose(is_first, found.faces[1], found.faces[0]);
    Mask is_same = dot(other.normal, found.nearest.normal) > SAME_DIRECTION;
    add(touch_of_sphere(centre, radius, found.nearest.distance, found.nearest.normal));
    add(touch_of_sphere(centre, radius, is_same ? splat(FAR) : other.distance, other.normal));
  }

  // Along a row of spheres under a cell apart, each that is deeper than both of its neighbours.
  template <class Add>
  void touch_ridge(Vec from, Vec to, float radius, float length, Add add) const {
    const int pieces = 2 + int(length / options_.cell_size[0]);
    const Vec piece = (to - from) * (1 / float(pieces));
    auto nearest = [&](Real place) { return search(plus(from, piece, place), radius).nearest; };
    Candidate before = nearest(ZERO), here = nearest(splat(1.f));
    for (int i = 1; i < pieces; ++i) {
      Real place = splat(float(i));
      const Candidate after = nearest(place + 1);
      Mask is_dip = (here.distance < before.distance - 1e-5f) & (here.distance <= after.distance) &
                    (here.distance < radius + margin_ + length / float(pieces));
      if (any(is_dip)) {
        Candidate best = here;
        for (float reach = 0.5f; reach > 0.01f; reach /= 2) {
          const Candidate back = nearest(place - reach), on = nearest(place + reach);
          Mask goes_back = back.distance < min(best.distance, on.distance);
          Mask goes_on = ~goes_back & (on.distance < best.distance);
          best = choose(goes_back, back, choose(goes_on, on, best));
          place += reach * to_real(goes_back - goes_on);
        }
        Vec normal = plus(best.normal, piece, -dot(best.normal, piece) / dot(piece, piece));
        Real distance = is_dip ? best.distance : splat(FAR);
        add(touch_of_sphere(plus(from, piece, place), radius, distance, normalised(normal)));
      }
      before = here;
      here = after;
    }
  }

 private:
  static constexpr float SAME_DIRECTION = 0.999f;

  struct Candidate {
    Real distance = splat(FAR);  // of the sphere's centre
    Vec normal = {ZERO, ZERO, splat(1.f)};
  };
  static INLINE Candidate choose(Mask where, Candidate a, Candidate b) {
    return {where ? a.distance : b.distance, select(where, a.normal, b.normal)};
  }

  // Vertices are given relative to the sphere's centre.
  struct Search {
    Candidate nearest, faces[2];
    Real clearance = splat(FAR);  // from the plane of the face under the centre

    INLINE void try_face(Vec a, Vec b, Vec c, Mask counts, Mask is_under_centre) {
      Vec normal = normalised(cross(b - a, c - a));
      Real distance = -dot(a, normal);
      clearance = (counts & is_under_centre) ? distance : clearance;
      Mask buries = counts & is_under_centre & (distance <= 0);
      Mask is_within = (dot(cross(a, b), normal) >= 0) & (dot(cross(b, c), normal) >= 0) &
                       (dot(cross(c, a), normal) >= 0);
      Mask is_candidate = buries | (counts & is_within & (distance > 0));
      Candidate face = {is_candidate ? distance : splat(FAR), normal};
      Mask is_best = face.distance < faces[0].distance;
      faces[1] =
          choose(is_best, faces[0], choose(face.distance < faces[1].distance, face, faces[1]));
      faces[0] = choose(is_best, face, faces[0]);
    }

    INLINE void try_edge(Vec a, Vec b, Mask counts) {
      Vec along = b - a;
      Vec point = plus(a, along, clip(-dot(a, along) / dot(along, along), 0, 1));
      Real distance = norm(point);
      nearest = choose(counts & (distance < nearest.distance), {distance, point * (-1 / distance)},
                       nearest);
    }
  };

  // Over the cells under the sphere's bounding square.
  Search search(Vec centre, float radius) const {
    const float reach = radius + margin_;
    const auto [width, depth] = options_.cell_size;
    const Int first[2] = {cell(centre, 0, -reach), cell(centre, 1, -reach)};
    const Int last[2] = {cell(centre, 0, reach), cell(centre, 1, reach)};
    const Mask is_over = is_inside(centre, 0) & is_inside(centre, 1);
    Search found;
    for (Int row = first[1]; any(row <= last[1]); row += 1) {
      for (Int column = first[0]; any(column <= last[0]); column += 1) {
        Mask counts = is_over & (row <= last[1]) & (column <= last[0]);
        Int at = counts & index(column, row);
        auto height = [&](int offset) {
          return gather(model_.heights.rows + offset, at) - base_.z - centre.z;
        };
        int stride = options_.field_size[0];
        Real z[4] = {height(0), height(1), height(stride + 1), height(stride)};
        counts &= max(max(z[0], z[1]), max(z[2], z[3])) > -reach;
        if (!any(counts)) continue;

        Real x = to_real(column) * width - across(centre, 0),
             y = to_real(row) * depth - across(centre, 1);
        Vec a = {x, y, z[0]}, b = {x + width, y, z[1]}, c = {x + width, y + depth, z[2]},
            d = {x, y + depth, z[3]};
        Mask holds_centre = (column == cell(centre, 0, 0)) & (row == cell(centre, 1, 0));
        Mask in_first = x * depth <= y * width;
        found.try_face(a, b, c, counts, holds_centre & in_first);
        found.try_face(a, c, d, counts, holds_centre & ~in_first);
        if (radius == 0) continue;
        // The other two edges are the next cells', or out of reach.
        found.try_edge(a, b, counts);
        found.try_edge(a, c, counts);
        found.try_edge(a, d, counts);
      }
    }
    found.nearest = choose(found.faces[0].distance <= found.nearest.distance + 1e-6f,
                           found.faces[0], found.nearest);
    // Out of reach the nearest point is unknown, but a ridge's search needs some measure.
    found.nearest.distance =
        min(found.nearest.distance, max(found.clearance, splat(reach + 1e-6f)));
    return found;
  }

  // How far a point is from the field's corner along x or y.
  INLINE Real across(Vec point, int axis) const {
    return (base_[axis] - options_.field_corner[axis]) + point[axis];
  }
  INLINE Mask is_inside(Vec point, int axis) const {
    Real place = across(point, axis);
    return (place >= 0) &
           (place <= float(options_.field_size[axis] - 1) * options_.cell_size[axis]);
  }
  INLINE Int cell(Vec point, int axis, float shift) const {
    Real place = (across(point, axis) + shift) * (1 / options_.cell_size[axis]);
    return truncated(clip(place, 0, float(options_.field_size[axis] - 2)));
  }
  INLINE Int index(Int column, Int row) const { return row * options_.field_size[0] + column; }

  const Model& model_;
  const Options& options_;
  const Vec& base_;
  const float margin_;
};
