// Stage 6: the scene's sensors, laid out as MuJoCo's sensordata. Like MuJoCo's, they are read
// before the step's integration.
#pragma once

#include "batch.h"
#include "solver.h"

// By products of quaternions, and not from the frames, so that each has MuJoCo's sign.
inline void orient_links(const Robots& robots, Quat (&quats)[MAX_LINKS]) {
  quats[0] = robots.orientation;
  for (int i = 1; i < robots.model.links.size; ++i) {
    const Link& link = robots.model.links[i];
    quats[i] = quats[link.parent] * splat(link.placement.quat);
    if (link.is_slide) continue;
    auto [sin, cos] = sincos(0.5f * (robots.links[i].position - link.reference));
    quats[i] = quats[i] * Quat{cos, {ZERO, ZERO, sin}};
  }
}

// Calls `visit(contact, is_first, is_second)`, with the lanes where the sensor's geom is each end.
template <class Visit>
INLINE void for_sensed_contacts(const Robots& robots, const Sensor& sensor, Visit visit) {
  auto sense = [&](const Contact& contact) {
    if (sensor.geom < 0) return visit(contact, Mask{}, contact.geoms[1] >= 0);
    visit(contact, contact.geoms[0] == sensor.geom, contact.geoms[1] == sensor.geom);
  };
  const LinkState& link = robots.links[sensor.link];
  int first = sensor.geom < 0 ? 0 : link.first_contact;
  int count = sensor.geom < 0 ? robots.ground_contact_count : link.contact_count;
  for (int c = first; c < first + count; ++c) sense(robots.ground_contacts[c]);
  if (sensor.is_ground_only) return;
  for (int c = 0; c < robots.limb_contact_count; ++c) sense(robots.limb_contacts[c]);
}

INLINE Real count_contacts(const Robots& robots, const Sensor& sensor) {
  Int count = {};
  for_sensed_contacts(robots, sensor, [&](const Contact&, Mask is_first, Mask is_second) {
    count -= is_first | is_second;
  });
  return to_real(count);
}

// The force that the geom exerts on all that it touches.
template <class Cone>
INLINE Vec exerted_force(const Robots& robots, const Sensor& sensor) {
  Vec sum = {};
  for_sensed_contacts(robots, sensor, [&](const Contact& contact, Mask is_first, Mask is_second) {
    if (!any(is_first | is_second)) return;
    sum = plus(sum, Squares<Cone>(contact).force().linear, to_real(is_second - is_first));
  });
  return sum;
}

template <class Cone>
void read_sensors(const Robots& robots, const Rows<float>& data) {
  Quat quats[MAX_LINKS];
  bool has_quats = false;
  for (const Sensor& sensor : robots.model.sensors) {
    const LinkState& link = robots.links[sensor.link];
    const int at = sensor.address;
    auto point = [&] { return link.origin + link.frame * sensor.placement.origin; };
    switch (sensor.quantity) {
      case POSITION:
        data.set(at, robots.position + point());
        break;
      case ORIENTATION: {
        if (!has_quats) orient_links(robots, quats);
        has_quats = true;
        Quat quat = quats[sensor.link] * splat(sensor.placement.quat);
        data.set(at, quat.w);
        data.set(at + 1, quat.v);
        break;
      }
      case VELOCITY:
        data.set(at, link.velocity.at(point()));
        break;
      case SPIN:
        data.set(at, link.velocity.angular);
        break;
      case TORQUE:
        data.set(at, link.torque);
        break;
      case CONTACT_COUNT:
        data.set(at, count_contacts(robots, sensor));
        break;
      case CONTACT_FORCE:
        // Only the sum is ever read, so it is given as one contact, in the frame (x, y, z).
        data.set(at, exerted_force<Cone>(robots, sensor));
        for (int k = 3; k < sensor.size; ++k) data.set(at + k, splat(k == 3 || k == 7 ? 1.f : 0.f));
    }
  }
}
