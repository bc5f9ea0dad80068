#include "kernels/cpu/runtime/cpu_quota.h"

#include <fstream>

#include "kernels/base/text.h"

namespace tn::cpu {
namespace {

std::string FirstLine(const std::string& path) {
  std::string line;
  std::getline(std::ifstream(path), line);
  return line;
}

std::optional<int> QuotaOf(const std::string& folder, bool version2) {
  const std::string line =
      version2 ? FirstLine(folder + "/cpu.max")
               : FirstLine(folder + "/cpu.cfs_quota_us") + " " + FirstLine(folder + "/cpu.cfs_period_us");
  std::string_view fields = line;
  const int64_t quota = ParseInteger(TakeField(fields, ' ')).value_or(0);  // "max" or -1 when there is none.
  const int64_t period = ParseInteger(fields).value_or(0);
  if (quota <= 0 || period <= 0) return std::nullopt;
  return static_cast<int>(std::min<int64_t>(CeilDiv(quota, period), INT32_MAX));
}

bool ListsCpu(std::string_view controllers) {
  while (!controllers.empty()) {
    if (TakeField(controllers, ',') == "cpu") return true;
  }
  return false;
}

}  // namespace

std::optional<int> CpuQuota(const std::string& membership_file, const std::string& mount) {
  std::optional<int> tightest;
  std::ifstream membership(membership_file);
  for (std::string line; std::getline(membership, line);) {
    std::string_view path = line;  // ID:CONTROLLERS:PATH
    TakeField(path, ':');
    const std::string_view controllers = TakeField(path, ':');
    const bool version2 = controllers.empty();
    if (!version2 && !ListsCpu(controllers)) continue;
    // In a container the path may name a folder that is not mounted; the walk still ends at the mount's own quota.
    while (true) {
      const auto quota = QuotaOf(Text({mount, version2 ? "" : "/cpu", path}), version2);
      if (quota && (!tightest || *quota < *tightest)) tightest = quota;
      const size_t slash = path.rfind('/');
      if (slash == std::string_view::npos) break;
      path = path.substr(0, slash);
    }
  }
  return tightest;
}

}  // namespace tn::cpu
