// Graves et al., "Connectionist temporal classification", 2006. All probabilities are logarithms.
#pragma once

#include <cmath>
#include <limits>
#include <vector>

#include "kernels/api/kernel_call.h"
#include "kernels/base/function_ref.h"
#include "kernels/base/host_device.h"

namespace tn {

// One sequence. Its states are its labels, with a blank before, between and after them.
class Lattice {
 public:
  // Checks a call's labels and lengths, and describes each of its sequences. read(input) gives an input on the host.
  static std::vector<Lattice> Of(const KernelCall& call, FunctionRef<const double*(int)> read);
  // The numbers that Solve may need in `room`.
  static int64_t RoomFor(const KernelCall& call) {
    return CheckedMultiply(2 * call.input(0).shape[0], 2 * call.input(1).shape[1] + 1);
  }

  // Returns the loss, and adds its gradient; labels that no path gives have an infinite loss, and no gradient.
  // The arrays are those of the whole batch. All of a team's threads make this
  // call, and team.ForEach(count, visit) shares out a loop between them.
  template <class Team, class T>
  TN_HOST_DEVICE double Solve(const Team& team, const T* scores, const int64_t* labels, double* room,
                              T* gradient) const {
    if (steps_ == 0) return states_ == 1 ? 0 : -kNever;
    double* before = room;
    double* after = room + steps_ * states_;
    Sweep(team, scores, labels, false, before);
    Sweep(team, scores, labels, true, after);
    const double total = LogSum(after[0], states_ > 1 ? after[1] : kNever);
    if (total == kNever) return -kNever;
    team.ForEach(steps_, [&](int64_t time) {
      for (int64_t state = 0, at = time * states_; state < states_; ++state, ++at) {
        const int64_t place = first_score_ + time * stride_ + ClassOf(labels, state);
        if (before[at] != kNever)
          gradient[place] -= static_cast<T>(std::exp(before[at] + after[at] - scores[place] - total));
      }
    });
    return -total;
  }

 private:
  static constexpr double kNever = -std::numeric_limits<double>::infinity();

  TN_HOST_DEVICE static double LogSum(double a, double b) {
    if (a < b) std::swap(a, b);
    return b == kNever ? a : a + std::log1p(std::exp(b - a));
  }

  constexpr int64_t ClassOf(const int64_t* labels, int64_t state) const {
    return state % 2 == 0 ? blank_ : labels[first_label_ + state / 2];
  }

  // The probability of each state at each time, from all that lies before it, or after it.
  template <class Team, class T>
  TN_HOST_DEVICE void Sweep(const Team& team, const T* scores, const int64_t* labels, bool backwards,
                            double* table) const {
    const auto place = [&](int64_t time, int64_t state) {
      return backwards ? (steps_ - time) * states_ - 1 - state : time * states_ + state;
    };
    const auto label = [&](int64_t state) { return ClassOf(labels, backwards ? states_ - 1 - state : state); };
    for (int64_t time = 0; time < steps_; ++time) {
      const T* now = scores + first_score_ + (backwards ? steps_ - 1 - time : time) * stride_;
      team.ForEach(states_, [&](int64_t state) {
        double reach = time == 0 && state < 2 ? 0 : kNever;
        const bool may_skip = state >= 2 && label(state) != label(state - 2);
        for (int64_t back = 0; time > 0 && back <= std::min<int64_t>(state, may_skip ? 2 : 1); ++back)
          reach = LogSum(reach, table[place(time - 1, state - back)]);
        table[place(time, state)] = reach + now[label(state)];
      });
    }
  }

  int64_t first_score_;
  int64_t stride_;  // From one time's scores to the next's.
  int64_t first_label_;
  int64_t blank_;
  int64_t steps_;
  int64_t states_;
};

}  // namespace tn
