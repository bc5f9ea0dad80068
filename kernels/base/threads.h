#pragma once

#include <pthread.h>

#include <mutex>

namespace tn {

// A mutex that the child of fork() finds unlocked, with its data whole. It must be a leaf: its holder takes no other
// lock, and neither makes nor destroys such a mutex.
class ForkSafeMutex : public std::mutex {
 public:
  ForkSafeMutex();
  ~ForkSafeMutex();

  // For the fork handlers.
  static void LockAll();
  static void UnlockAll();

 private:
  ForkSafeMutex* next_;
};

// Starts a thread that takes no signals, which belong to the host program. Throws if the system refuses.
// A bare pthread_t, unlike std::thread, can simply be forgotten in the child of fork().
pthread_t StartThread(const char* name, void* (*run)(void*), void* argument);

}  // namespace tn
