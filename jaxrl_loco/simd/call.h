// What every XLA custom call needs: its buffers, its errors, and XLA's own pool of threads.
#pragma once

#include <stdlib.h>

#include "xla.h"

#ifdef _WIN32
#define HANDLER extern "C" __declspec(dllexport) xla::Error*
#else
#define HANDLER extern "C" __attribute__((visibility("default"))) xla::Error*
#endif

inline void* operator new(size_t, void* place) noexcept { return place; }

// XLA's first call asks only for the version of the interface.
inline bool answer_query(const xla::CallFrame& call) {
  if (!call.extension || call.extension->type != xla::METADATA_QUERY) return false;
  call.extension->metadata->version = {{}, xla::MAJOR_VERSION, xla::MINOR_VERSION};
  return true;
}

inline xla::Error* fail(const xla::Api& api, int code, const char* message) {
  xla::CreateError error = {{}, message, code};
  return api.create_error(&error);
}

inline bool succeeds(const xla::Api& api, xla::Error* error) {
  xla::DestroyError handle = {{}, error};
  if (error) api.destroy_error(&handle);
  return !error;
}

// Does the parts of a task on several threads. Each makes a `Worker` from the `Worker::Task`, and
// has it `run` the parts that it takes from one counter. Nobody waits: whoever finishes the last
// part completes the call's future.
template <class Worker>
class Job {
 public:
  using Task = Worker::Task;

  static xla::Error* run(xla::CallFrame& call, const Task& task, long parts, long most_threads) {
    const xla::Api& api = *call.api;
    void* memory = malloc(sizeof(Job));
    Job* job = memory ? new (memory) Job(api, task, parts) : nullptr;
    Place* own = job ? job->new_place() : nullptr;
    if (!own) {
      free(memory);
      return fail(api, xla::RESOURCE_EXHAUSTED, "jaxrl_loco is out of memory.");
    }

    int64_t pool = 1;  // XLA runs a small program with no pool at all.
    xla::CountThreads query = {{}, call.context, &pool};
    if (most_threads > 1) succeeds(api, api.count_threads(&query));
    const long threads = pool < most_threads ? long(pool) : most_threads;
    if (threads > 1) {
      xla::FutureHandle handle = {};
      api.create_future(&handle);
      call.future = job->future_ = handle.future;
    }
    for (long helper = 1; helper < threads; ++helper) {
      xla::Schedule request = {{}, call.context, work, job->new_place()};
      if (request.data && !succeeds(api, api.schedule(&request))) work(request.data);
    }
    work(own);
    return nullptr;
  }

 private:
  // A worker can be too large for a thread's stack.
  struct Place {
    Job* job;
    char memory[sizeof(Worker) + alignof(Worker)];
  };

  Job(const xla::Api& api, const Task& task, long parts) : api_(api), task_(task), parts_(parts) {}

  static long add(long& counter, long change) {
    return __atomic_add_fetch(&counter, change, __ATOMIC_ACQ_REL);
  }

  Place* new_place() {
    Place* place = static_cast<Place*>(malloc(sizeof(Place)));
    if (!place) return nullptr;
    place->job = this;
    add(places_, 1);
    return place;
  }

  // A thread that starts late finds nothing to take, and must not touch the call's buffers, which
  // may be gone by then.
  static void work(void* data) {
    Place* place = static_cast<Place*>(data);
    Job& job = *place->job;
    Worker* worker = nullptr;
    long done = 0;
    for (long part; (part = add(job.taken_, 1) - 1) < job.parts_; ++done) {
      if (!done)
        worker = new (__builtin_align_up(place->memory, alignof(Worker))) Worker(job.task_);
      worker->run(part);
    }
    free(place);
    if (job.future_ && done && add(job.finished_, done) == job.parts_) {
      xla::FutureHandle handle = {{}, job.future_};
      job.api_.complete_future(&handle);
    }
    if (add(job.places_, -1) == 0) free(&job);
  }

  const xla::Api& api_;
  const Task task_;
  const long parts_;
  xla::Future* future_ = nullptr;
  long taken_ = 0, finished_ = 0, places_ = 0;  // all atomic
};
