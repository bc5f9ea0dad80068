// The little of MPI that we use, from any library with the standard ABI of MPI 5.0. It is loaded on demand.
#pragma once

#include <atomic>
#include <string>

#include "kernels/base/dtype.h"

namespace tn {

// A file, or "auto" for libmpi_abi.so.1 on the loader's path or beside mpiexec.
void SetMpiLibrary(std::string path);
std::string MpiLibrary();

// How long a collective call waits for the other ranks.
inline constinit std::atomic<int64_t> collective_timeout_seconds = 0;

// The ranks on this machine, as the launcher tells it; 1 without one.
int LocalRankCount();

// Some ranks, and collective calls among them. One thread uses it at a time. After any failure all calls fail, and MPI
// may still use the buffers of the one that failed.
class Communicator {
 public:
  // All ranks of the job. It starts MPI, unless the program has.
  Communicator();

  int rank() const { return rank_; }
  int size() const { return size_; }
  bool has_failed() const { return has_failed_; }
  // For a failure that leaves this rank out of step with the others.
  void MarkFailed() { has_failed_ = true; }

  void AllGather(const void* own, void* all, int bytes_each, bool may_time_out);
  // For float32, float64 and int64, in place.
  void Sum(void* values, int count, DType dtype);
  void Broadcast(void* data, int bytes, int root);
  // Goes on with the ranks that stay, in their order. The others must not use it again.
  void Shrink(bool stays);

  // Whether MPI can still be called. The program may have ended it.
  static bool IsRunning();
  // Ends MPI, if this started it.
  void Finalize() const;

 private:
  void Adopt(void* communicator);
  void RequireHealthy() const;
  void Check(int status, const char* function);
  void Await(void* request, bool may_time_out = true);

  void* communicator_ = nullptr;
  int rank_ = 0;
  int size_ = 1;
  bool started_mpi_ = false;
  bool has_failed_ = false;
};

}  // namespace tn
