// What all the robots share. tables.py writes these records, field for field.
//
// A link is what one joint moves: link 0 is the free base, and link i is MuJoCo's joint i. Its
// frame has its origin on the joint and its z axis along it. Links are in depth-first order.
#pragma once

// support.py refuses larger models.
constexpr int MAX_LINKS = 64;
constexpr int MAX_BODIES = 256;
constexpr int MAX_GEOMS = 256;

template <class T>
struct Table {
  const T* rows;
  int size;
  const T& operator[](int i) const { return rows[i]; }
  const T* begin() const { return rows; }
  const T* end() const { return rows + size; }
};

struct Options {
  float timestep, gravity[3], impratio;
  int is_elliptic;
  int contact_rows;  // 6 if any contact resists twisting or rolling, and otherwise 3
  int iterations, threads;
  int has_plane;
  float plane_height;
  float field_corner[2], cell_size[2];  // of the height field
  int field_size[2];                    // its points along x and y
};

// A frame within a link's.
struct Placement {
  float origin[3], axes[3][3], quat[4];
};

// A constraint's solref and solimp.
struct Softness {
  float stiffness, damping;
  float least, most, inverse_width, midpoint, power;  // of the impedance
};

struct Link {
  int parent;
  Placement placement;  // in its parent, with the joint at its reference
  int is_slide;
  int motor;  // or -1
  float reference, torque_range[2];
  float stiffness, spring_rest, damping;
  float range[2];
  Softness limit;
  float friction_hardness, friction_damping;
};

struct Body {
  int link;
  Placement placement;
  float principal_axes[3][3];  // in the link
};

// The parameters of a contact, mixed from its two geoms'.
struct Material {
  int condim;
  int is_grip;        // Each robot's own sliding and twisting friction also count, where larger.
  float friction[3];  // sliding, twisting and rolling
  float margin;
  Softness softness;
};

enum Shape { SPHERE = 2, CAPSULE, ELLIPSOID, CYLINDER, BOX };  // as in mjtGeom

// In the order of their links.
struct Geom {
  int link, body;
  Shape shape;
  Placement placement;
  float size[3], reach;  // as MuJoCo's geom_size and geom_rbound
  int touches_ground;
  Material on_ground;
};

// Two of the robot's geoms that can collide. Both are spheres or capsules.
struct Pair {
  int first, second;
  float reach;  // the furthest apart that their centres can be in a contact
  Material material;
};

// A fixed box, in the world's frame.
struct Box {
  float low[3], high[3];  // its bounds
  float centre[3], axes[3][3], size[3];
};

// A run of boxes. Ground is laid tile by tile, so one test of these bounds rules out most of it.
struct BoxGroup {
  float low[3], high[3];
  int first, size;
};

enum Quantity { POSITION, ORIENTATION, VELOCITY, SPIN, TORQUE, CONTACT_COUNT, CONTACT_FORCE };

struct Sensor {
  Quantity quantity;
  int address, size;  // in MuJoCo's sensordata
  int link;
  Placement placement;
  int geom;  // or -1, for any
  int is_ground_only;
};

struct Model {
  const Options* options;
  Table<Link> links;
  Table<Body> bodies;  // by MuJoCo's index, so the first is the world
  Table<Geom> geoms;
  Table<Pair> pairs;
  Table<Box> boxes;
  Table<BoxGroup> box_groups;
  Table<float> heights;   // [y, x]
  Table<float> ceilings;  // the greatest height within any geom's reach of each point
  Table<Sensor> sensors;
};
