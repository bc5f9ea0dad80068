#include "kernels/cuda/kernels.h"
#include "kernels/cuda/launch.h"
#include "kernels/shared/ctc.h"

namespace tn::cuda {

// The labels are checked on the host, which waits for the device.
void TemporalClassification(Call& call) {
  std::vector<std::vector<double>> downloads(call.input_count());
  const Lattice* lattices = call.Upload(Lattice::Of(call, [&](int input) -> const double* {
    downloads[input] = call.DownloadInput<double>(input);
    return downloads[input].data();
  }));
  const int64_t batch = call.output(0).shape[0];
  const int64_t each = Lattice::RoomFor(call);
  const auto* scores = call.Read<double>(0);
  const auto* labels = call.Read<int64_t>(1);
  auto* room = call.Scratch<double>(CheckedMultiply(batch, each));
  auto* losses = call.Write<double>(0);
  auto* gradient = call.Write<double>(1);
  call.Clear(gradient, call.output(1).shape.elements() * sizeof(double));
  ForEachByTeam(call, batch, [=] TN_BODY(int64_t row) {
    const Team team;
    const double loss = lattices[row].Solve(team, scores, labels, room + row * each, gradient);
    team.ForEach(1, [&](int64_t) { losses[row] = loss; });
  });
}

}  // namespace tn::cuda
