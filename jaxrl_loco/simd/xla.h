// The part of XLA's foreign function interface that the library uses, version 0.3. It is a stable C
// ABI, which jaxlib describes in xla/ffi/api/c_api.h. Declaring it here spares the build a
// dependency on jaxlib. Each struct stops at the last field that is used.
#pragma once

#include <stddef.h>
#include <stdint.h>

namespace xla {

constexpr int MAJOR_VERSION = 0, MINOR_VERSION = 3;
constexpr int METADATA_QUERY = 1;
constexpr int INVALID_ARGUMENT = 3, RESOURCE_EXHAUSTED = 8;

struct Error;
struct Future;
struct Context;

// Every struct starts with its own size.
template <class T>
struct Header {
  size_t size = sizeof(T);
  void* extension = nullptr;
};

struct Version {
  Header<Version> header;
  int major, minor;
};
struct Metadata {
  size_t size;
  Version version;
};
struct Extension {
  size_t size;
  int type;
  void* next;
  Metadata* metadata;
};

struct Buffer {
  Header<Buffer> header;
  int dtype;
  void* data;
  int64_t rank;
  int64_t* dims;
};
struct Buffers {
  Header<Buffers> header;
  int64_t count;
  int* kinds;
  Buffer** items;
};
struct Attributes {
  Header<Attributes> header;
  int64_t count;
  void *kinds, *names, *items;
};

struct CreateError {
  Header<CreateError> header;
  const char* message;
  int code;
};
struct DestroyError {
  Header<DestroyError> header;
  Error* error;
};
struct Schedule {
  Header<Schedule> header;
  Context* context;
  void (*task)(void*);
  void* data;
};
struct CountThreads {
  Header<CountThreads> header;
  Context* context;
  int64_t* count;
};
struct FutureHandle {
  Header<FutureHandle> header;
  Future* future;
};

struct Api {
  Header<Api> header;
  Version version;
  void* internal;
  Error* (*create_error)(CreateError*);
  void* describe_error;
  void (*destroy_error)(DestroyError*);
  void* unused[8];
  Error* (*schedule)(Schedule*);
  Error* (*count_threads)(CountThreads*);
  Error* (*create_future)(FutureHandle*);
  Error* (*complete_future)(FutureHandle*);
};

struct CallFrame {
  size_t size;
  Extension* extension;
  const Api* api;
  Context* context;
  int stage;
  Buffers arguments, results;
  Attributes attributes;
  Future* future;  // A handler that sets this may return before its results are ready.
};

}  // namespace xla
