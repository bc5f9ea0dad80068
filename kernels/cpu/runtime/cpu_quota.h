#pragma once

#include <optional>
#include <string>

namespace tn::cpu {

// The tightest CPU quota, rounded up to whole processors, of the cgroups (v1 or v2) that `membership_file` lists and
// of their ancestors under `mount`.
std::optional<int> CpuQuota(const std::string& membership_file, const std::string& mount);

}  // namespace tn::cpu
