#include "kernels/shared/ctc.h"

#include "kernels/cpu/kernels.h"
#include "kernels/cpu/runtime/call.h"
#include "kernels/cpu/runtime/thread_pool.h"

namespace tn::cpu {
namespace {

struct SerialTeam {
  template <class Visitor>
  void ForEach(int64_t count, const Visitor& visit) const {
    for (int64_t i = 0; i < count; ++i) visit(i);
  }
};

}  // namespace

void TemporalClassification(Call& call) {
  const auto* labels = call.Read<int64_t>(1);
  const std::vector<Lattice> lattices = Lattice::Of(call, [&](int input) { return call.Read<double>(input); });
  const int64_t jobs = std::min<int64_t>(ThreadCount(), std::ssize(lattices));
  const int64_t each = Lattice::RoomFor(call);
  auto* room = call.Scratch<double>(CheckedMultiply(jobs, each));
  auto* losses = call.Write<double>(0);
  VisitFloating(call.input(0).dtype, [&]<class T>(T) {
    const T* scores = call.Read<T>(0);
    T* gradient = call.Write<T>(1);
    std::fill_n(gradient, call.output(1).shape.elements(), T{});
    RunJobs(static_cast<int>(jobs), [&](int job) {
      for (int64_t row = job; row < std::ssize(lattices); row += jobs)
        losses[row] = lattices[row].Solve(SerialTeam(), scores, labels, room + job * each, gradient);
    });
  });
}

}  // namespace tn::cpu
