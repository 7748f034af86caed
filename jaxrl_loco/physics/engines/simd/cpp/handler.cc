// The engine as two XLA custom calls. It keeps nothing between calls.

#include "call.h"
#include "rays.h"
#include "step.h"

namespace {

// Fewer vectors than this take less time than waking a thread does.
constexpr long VECTORS_FOR_A_THREAD = 4;

template <class Input, void (*serve)(Robots&, const Input&, long)>
struct Worker {
  struct Task {
    Model model;
    Input input;
  };
  const Input& input;
  Robots robots;

  explicit Worker(const Task& task) : input(task.input), robots(task.model) {}
  void run(long vector) { serve(robots, input, vector * LANES); }
};

// Reads the call's buffers in order, as tables [rows, words] or as arrays [robots, width].
class Reader {
 public:
  explicit Reader(const xla::Buffers& buffers) : next_(buffers.items) {}
  bool fits = true;

  template <class T>
  operator Table<T>() {
    const xla::Buffer& buffer = **next_++;
    fits &= buffer.dims[0] == 0 || size_t(buffer.dims[1]) * 4 == sizeof(T);
    return {static_cast<const T*>(buffer.data), int(buffer.dims[0])};
  }
  template <class T>
  operator Array<T>() {
    const xla::Buffer& buffer = **next_++;
    return {static_cast<T*>(buffer.data), long(buffer.dims[1])};
  }

 private:
  xla::Buffer** next_;
};

Model read_model(Reader& in) {
  return {Table<Options>(in).rows, in, in, in, in, in, in, in, in, in};
}

template <class Worker>
xla::Error* run(xla::CallFrame& call, const Reader& in, const typename Worker::Task& task) {
  if (!in.fits) return fail(*call.api, xla::INVALID_ARGUMENT, "tables.py and model.h disagree.");
  const long vectors = (task.input.size + LANES - 1) / LANES;
  const long useful = vectors / VECTORS_FOR_A_THREAD, allowed = task.model.options->threads;
  return Job<Worker>::run(call, task, vectors, useful < allowed ? useful : allowed);
}

}  // namespace

HANDLER step(xla::CallFrame* call) {
  if (answer_query(*call)) return nullptr;
  Reader in(call->arguments), out(call->results);
  const Model model = read_model(in);
  // clang-format off
  const Batch batch = {
      .size = long(call->results.items[0]->dims[0]),
      .qpos = in, .qvel = in, .targets = in,
      .body_mass = in, .body_ipos = in, .body_inertia = in, .body_invweight0 = in,
      .dof_armature = in, .dof_frictionloss = in, .dof_invweight0 = in,
      .friction = in, .kp = in, .kd = in, .wrench = in,
      .next_qpos = out, .next_qvel = out, .qacc = out, .sensor_data = out, .peak_torque = out,
      .unconverged = out, .overflow = out,
  };
  // clang-format on
  return run<Worker<Batch, simulate>>(*call, in, {model, batch});
}

HANDLER cast(xla::CallFrame* call) {
  if (answer_query(*call)) return nullptr;
  Reader in(call->arguments), out(call->results);
  const Model model = read_model(in);
  const Casts casts = {long(call->results.items[0]->dims[0]), in, in, in, in, in, in, out};
  return run<Worker<Casts, cast_rays>>(*call, in, {model, casts});
}
