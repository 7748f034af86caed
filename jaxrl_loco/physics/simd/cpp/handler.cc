// The engine as an XLA custom call. It keeps nothing between calls.
//
// The calling thread and XLA's own pool take vectors of robots from one counter. Nobody waits:
// whoever finishes the last vector completes the call's future.

#include <stdlib.h>

#include "step.h"
#include "xla.h"

inline void* operator new(size_t, void* place) noexcept { return place; }

namespace {

// Fewer vectors than this take less time than waking a thread does.
constexpr long VECTORS_FOR_A_THREAD = 4;

struct Job {
  const xla::Api* api;
  xla::Future* future;
  Model model;
  Batch batch;
  long vectors;
  long taken, finished, workers;  // all atomic
};

struct Worker {
  Job* job;
  char memory[sizeof(Robots) + alignof(Robots)];
};

long add(long& counter, long change) {
  return __atomic_add_fetch(&counter, change, __ATOMIC_ACQ_REL);
}

// A worker that starts late finds nothing to take, and must not touch the call's buffers, which
// may be gone by then.
void work(void* data) {
  Worker* worker = static_cast<Worker*>(data);
  Job& job = *worker->job;
  Robots* robots = nullptr;
  long done = 0;
  for (long vector; (vector = add(job.taken, 1) - 1) < job.vectors; ++done) {
    if (!robots)
      robots = new (__builtin_align_up(worker->memory, alignof(Robots))) Robots(job.model);
    simulate(*robots, job.batch, vector * LANES);
  }
  free(worker);
  if (done && add(job.finished, done) == job.vectors) {
    xla::FutureHandle handle = {{}, job.future};
    job.api->complete_future(&handle);
  }
  if (add(job.workers, -1) == 0) free(&job);
}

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

xla::Error* fail(const xla::Api& api, int code, const char* message) {
  xla::CreateError error = {{}, message, code};
  return api.create_error(&error);
}

bool succeeds(const xla::Api& api, xla::Error* error) {
  xla::DestroyError handle = {{}, error};
  if (error) api.destroy_error(&handle);
  return !error;
}

long count_workers(const xla::CallFrame& call, const Job& job) {
  int64_t pool = 1;  // XLA runs a small program with no pool at all.
  xla::CountThreads query = {{}, call.context, &pool};
  succeeds(*call.api, call.api->count_threads(&query));
  long count = job.vectors / VECTORS_FOR_A_THREAD;
  if (count > pool) count = long(pool);
  return count > job.model.options->threads ? job.model.options->threads : count;
}

Worker* new_worker(Job* job) {
  Worker* worker = static_cast<Worker*>(malloc(sizeof(Worker)));
  if (!worker) return nullptr;
  worker->job = job;
  add(job->workers, 1);
  return worker;
}

}  // namespace

#ifdef _WIN32
#define EXPORTED __declspec(dllexport)
#else
#define EXPORTED __attribute__((visibility("default")))
#endif

extern "C" EXPORTED xla::Error* step(xla::CallFrame* call) {
  if (call->extension && call->extension->type == xla::METADATA_QUERY) {
    call->extension->metadata->version = {{}, xla::MAJOR_VERSION, xla::MINOR_VERSION};
    return nullptr;
  }
  const xla::Api& api = *call->api;
  Reader in(call->arguments), out(call->results);
  const Model model = {Table<Options>(in).rows, in, in, in, in, in, in, in, in};
  const Batch batch = {long(call->results.items[0]->dims[0]),
                       in,
                       in,
                       in,
                       in,
                       in,
                       in,
                       in,
                       in,
                       in,
                       in,
                       in,
                       in,
                       in,
                       in,
                       out,
                       out,
                       out,
                       out,
                       out,
                       out,
                       out};
  if (!in.fits) return fail(api, xla::INVALID_ARGUMENT, "tables.py and model.h do not agree.");
  if (batch.size == 0) return nullptr;

  Job* job = static_cast<Job*>(malloc(sizeof(Job)));
  if (job) *job = {&api, nullptr, model, batch, (batch.size + LANES - 1) / LANES, 0, 0, 0};
  Worker* own = job ? new_worker(job) : nullptr;
  if (!own) {
    free(job);
    return fail(api, xla::RESOURCE_EXHAUSTED, "The vector engine is out of memory.");
  }
  xla::FutureHandle handle = {};
  api.create_future(&handle);
  call->future = job->future = handle.future;

  for (long helpers = count_workers(*call, *job) - 1; helpers > 0; --helpers) {
    xla::Schedule task = {{}, call->context, work, new_worker(job)};
    if (task.data && !succeeds(api, api.schedule(&task))) work(task.data);
  }
  work(own);
  return nullptr;
}
