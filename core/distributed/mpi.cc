#include "core/distributed/mpi.h"

#include <dlfcn.h>
#include <unistd.h>

#include <chrono>
#include <cstdlib>
#include <thread>

#include "core/engine/interruption.h"
#include "kernels/base/error.h"
#include "kernels/base/threads.h"

namespace tn {
namespace {

constexpr const char* kLibraryName = "libmpi_abi.so.1";

// The standard fixes these values, so no header is needed.
enum class Constant : uintptr_t {
  kInPlace = 1,
  kSum = 0x21,
  kWorld = 0x101,
  kErrorsReturn = 0x143,
  kFloat = 0x210,
  kDouble = 0x214,
  kByte = 0x247,
  kInt64 = 0x258,
};
constexpr int kThreadSerialized = 2048;
constexpr int kUndefined = -32766;
constexpr int kLongestError = 512;

void* Handle(Constant constant) { return reinterpret_cast<void*>(constant); }

struct LibrarySetting {
  static LibrarySetting& Get() {
    static LibrarySetting& setting = *new LibrarySetting;
    return setting;
  }

  ForkSafeMutex mutex;
  std::string path;
};

int64_t FirstVariable(std::initializer_list<const char*> names) {
  for (const char* name : names) {
    if (const char* value = std::getenv(name))
      return std::clamp<int64_t>(ParseInteger(value).value_or(1), 1, INT32_MAX);
  }
  return 1;
}

// For a job in which MPI sees one rank. Tasks that cannot find each other would each train alone, and all save as
// rank 0.
void RequireLaunchedAlone() {
  const auto require_at_most = [](int64_t most, std::initializer_list<const char*> names) {
    for (const char* name : names) {
      const char* text = std::getenv(name);
      if (text == nullptr || ParseInteger(text).value_or(0) <= most) continue;
      Fail(ErrorCode::kInvalidState,
           {name, "=", text, " says that several tasks were launched, but MPI sees only one rank; start the job with ",
            "the mpiexec of the library's own MPI or, to run alone, use the kvstore 'local' or unset ", name});
    }
  };
  // Slurm also sets these two for a whole allocation, in which `mpiexec -n 1` may ask for a single rank.
  if (std::getenv("PMI_SIZE") == nullptr) require_at_most(1, {"SLURM_NTASKS", "SLURM_NPROCS"});
  // The sizes that MPICH, Open MPI, MVAPICH, Slurm, LSF, Flux, PyTorch, MXNet and Horovod give to what they launch.
  require_at_most(1, {"PMI_SIZE", "OMPI_COMM_WORLD_SIZE", "MV2_COMM_WORLD_SIZE", "SLURM_STEP_NUM_TASKS",
                      "JSM_NAMESPACE_SIZE", "FLUX_JOB_SIZE", "WORLD_SIZE", "DMLC_NUM_WORKER", "HOROVOD_SIZE"});
  // Some launchers give a task only its rank.
  require_at_most(0, {"PMI_RANK", "PMIX_RANK", "SLURM_PROCID"});
}

void* OpenLibrary() {
  const std::string given = MpiLibrary();
  // Transports catch faults to print a trace, which would take SIGSEGV from a JVM.
  setenv("UCX_ERROR_SIGNALS", "", 0);
  setenv("UCX_DEBUG_SIGNO", "0", 0);
  setenv("IPATH_NO_BACKTRACE", "1", 0);
  if (void* library = dlopen(given == "auto" ? kLibraryName : given.c_str(), RTLD_NOW)) return library;
  const std::string reason = dlerror();
  const char* path = given == "auto" ? std::getenv("PATH") : nullptr;
  for (std::string_view folders = path != nullptr ? path : ""; !folders.empty();) {
    const std::string_view folder = TakeField(folders, ':');
    if (!folder.starts_with('/') || access(Text({folder, "/mpiexec"}).c_str(), X_OK) != 0) continue;
    if (void* library = dlopen(Text({folder, "/../lib/", kLibraryName}).c_str(), RTLD_NOW)) return library;
  }
  Fail(ErrorCode::kNotSupported, {"dist_sync needs an MPI with the standard ABI: install MPICH 5 or newer (conda "
                                  "install -c conda-forge mpich), and "
                                  "put its mpiexec on PATH or name its libmpi_abi.so.1 in the setting mpi_library (",
                                  reason, ")"});
}

// Every handle of the ABI is a pointer.
struct Functions {
  static const Functions& Get() {
    static const Functions functions;
    return functions;
  }

  template <class... Arguments>
  auto Find(const char* name) const -> int (*)(Arguments...) {
    void* function = dlsym(library, name);
    if (function == nullptr)
      Fail(ErrorCode::kNotSupported, {"the MPI library lacks ", name, "; it must have MPI 5.0's ABI"});
    return reinterpret_cast<int (*)(Arguments...)>(function);
  }

#define TN_MPI(name, ...) int (*name)(__VA_ARGS__) = Find<__VA_ARGS__>("MPI_" #name)
  void* library = OpenLibrary();
  TN_MPI(Abi_get_version, int*, int*);
  TN_MPI(Initialized, int*);
  TN_MPI(Finalized, int*);
  TN_MPI(Init_thread, int*, char***, int, int*);
  TN_MPI(Error_string, int, char*, int*);
  TN_MPI(Comm_dup, void*, void**);
  TN_MPI(Comm_split, void*, int, int, void**);
  TN_MPI(Comm_free, void**);
  TN_MPI(Comm_set_errhandler, void*, void*);
  TN_MPI(Comm_rank, void*, int*);
  TN_MPI(Comm_size, void*, int*);
  TN_MPI(Iallgather, const void*, int, void*, void*, int, void*, void*, void**);
  TN_MPI(Iallreduce, const void*, void*, int, void*, void*, void*, void**);
  TN_MPI(Ibcast, void*, int, void*, int, void*, void**);
  TN_MPI(Test, void**, int*, void*);
  int (*Finalize)() = Find<>("MPI_Finalize");
#undef TN_MPI
};

#define TN_CALL(name, ...) Check(Functions::Get().name(__VA_ARGS__), "MPI_" #name)

}  // namespace

void SetMpiLibrary(std::string path) {
  TN_REQUIRE(!path.empty(), "expected auto or a file");
  const std::scoped_lock lock(LibrarySetting::Get().mutex);
  LibrarySetting::Get().path = std::move(path);
}

std::string MpiLibrary() {
  const std::scoped_lock lock(LibrarySetting::Get().mutex);
  return LibrarySetting::Get().path;
}

int LocalRankCount() { return static_cast<int>(FirstVariable({"MPI_LOCALNRANKS", "OMPI_COMM_WORLD_LOCAL_SIZE"})); }

Communicator::Communicator() {
  // A library with another ABI has the same functions, and would crash on our handles.
  int major = -1;
  int minor = -1;
  TN_CALL(Abi_get_version, &major, &minor);
  if (major != 1)
    Fail(ErrorCode::kNotSupported, {"the MPI library does not have the standard ABI; name libmpi_abi.so.1"});
  int is_started = 0;
  TN_CALL(Initialized, &is_started);
  if (is_started == 0) {
    int provided = 0;
    TN_CALL(Init_thread, nullptr, nullptr, kThreadSerialized, &provided);
    started_mpi_ = true;
  }
  if (!IsRunning()) Fail(ErrorCode::kInvalidState, {"the program has finalized MPI"});
  void* own = nullptr;
  TN_CALL(Comm_dup, Handle(Constant::kWorld), &own);
  Adopt(own);
  if (size_ == 1) RequireLaunchedAlone();
}

void Communicator::Adopt(void* communicator) {
  communicator_ = communicator;
  TN_CALL(Comm_set_errhandler, communicator_, Handle(Constant::kErrorsReturn));
  TN_CALL(Comm_rank, communicator_, &rank_);
  TN_CALL(Comm_size, communicator_, &size_);
}

void Communicator::RequireHealthy() const {
  if (has_failed_)
    Fail(ErrorCode::kInvalidState, {"an earlier collective call failed, so the job must be started again"});
  if (!IsRunning()) Fail(ErrorCode::kInvalidState, {"MPI has been finalized"});
}

void Communicator::Check(int status, const char* function) {
  if (status == 0) return;
  has_failed_ = true;
  std::string text(kLongestError, '\0');
  int length = 0;
  text.resize(Functions::Get().Error_string(status, text.data(), &length) == 0 ? length : 0);
  Fail(ErrorCode::kIo, {function, " failed, perhaps because another rank has died: ", text});
}

// MPI makes progress only while it is asked. Yielding lets ranks share a processor, and a long wait sleeps.
void Communicator::Await(void* request, bool may_time_out) try {
  using namespace std::chrono;
  const auto start = steady_clock::now();
  while (true) {
    int is_done = 0;
    TN_CALL(Test, &request, &is_done, nullptr);
    if (is_done != 0) return;
    const auto waited = steady_clock::now() - start;
    if (may_time_out && duration_cast<seconds>(waited).count() >= collective_timeout_seconds) {
      Fail(ErrorCode::kIo, {"the other ranks have not answered in ", collective_timeout_seconds.load(),
                            " s; see the setting dist_timeout"});
    }
    if (waited > milliseconds(100)) CheckInterruption();
    if (waited < seconds(1)) {
      std::this_thread::yield();
    } else {
      std::this_thread::sleep_for(microseconds(100));
    }
  }
} catch (...) {
  has_failed_ = true;  // The request is still open, and a collective one cannot be cancelled.
  throw;
}

void Communicator::AllGather(const void* own, void* all, int bytes_each, bool may_time_out) {
  RequireHealthy();
  void* request = nullptr;
  TN_CALL(Iallgather, own, bytes_each, Handle(Constant::kByte), all, bytes_each, Handle(Constant::kByte), communicator_,
          &request);
  Await(request, may_time_out);
}

void Communicator::Sum(void* values, int count, DType dtype) {
  RequireHealthy();
  const Constant type =
      dtype == DType::kFloat32 ? Constant::kFloat : (dtype == DType::kFloat64 ? Constant::kDouble : Constant::kInt64);
  void* request = nullptr;
  TN_CALL(Iallreduce, Handle(Constant::kInPlace), values, count, Handle(type), Handle(Constant::kSum), communicator_,
          &request);
  Await(request);
}

void Communicator::Broadcast(void* data, int bytes, int root) {
  RequireHealthy();
  void* request = nullptr;
  TN_CALL(Ibcast, data, bytes, Handle(Constant::kByte), root, communicator_, &request);
  Await(request);
}

void Communicator::Shrink(bool stays) {
  void* rest = nullptr;
  TN_CALL(Comm_split, communicator_, stays ? 0 : kUndefined, rank_, &rest);
  TN_CALL(Comm_free, &communicator_);
  if (stays) Adopt(rest);
}

bool Communicator::IsRunning() {
  int has_ended = 1;
  return Functions::Get().Finalized(&has_ended) == 0 && has_ended == 0;
}

void Communicator::Finalize() const {
  if (started_mpi_) Functions::Get().Finalize();
}

}  // namespace tn
