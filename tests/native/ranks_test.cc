// What needs no second rank. tests/distributed has jobs of several.
#include <catch2/generators/catch_generators.hpp>
#include <random>
#include <set>

#include "core/text/digest.h"
#include "tests/native/support.h"

using namespace tenure;
using namespace tenure::test;

TEST_CASE("a digest is XXH3's, depends on every byte, and not on how they are divided") {
  CHECK(tn::Digest().Hex() == "99aa06d3014798d86001c324468d497f");
  std::mt19937 random(7);  // NOLINT(bugprone-random-generator-seed): the test must repeat.
  std::string text(3000, '\0');
  for (char& letter : text) letter = static_cast<char>(random());
  const std::string whole = tn::Digest().Add(text).Hex();
  std::set<std::string> seen{whole};
  for (size_t place = 0; place < text.size(); place += 10) {
    CHECK(tn::Digest().Add(text.substr(0, place)).Add(text.substr(place)).Hex() == whole);
    std::string changed = text;
    ++changed[place];
    CHECK(seen.insert(tn::Digest().Add(changed).Hex()).second);
  }
}

TEST_CASE("a kind of store that does not exist is not replaced by another") {
  const char* type = GENERATE("nccl", "horovod", "local_nccl", "dist_async", "");
  TnKVStoreHandle store = 7;
  CHECK_FAILS(TnKVStoreCreate(nullptr, type, &store), TN_ERROR_NOT_SUPPORTED, "the types are local, device and");
  CHECK(store == 0);
}

TEST_CASE("a single rank keeps its reader whole, and opening a file can be interrupted") {
  const TemporaryFolder folder;
  const std::string path = folder.Write("rows.csv", "1\n2\n3\n");
  const std::vector<TnOption> options{{"data_csv", path.c_str()}, {"data_shape", "(1,)"}, {"batch_size", "1"}};
  int asked = 0;
  TnCallContext call{.size = sizeof call,
                     .is_interrupted = [](void* count) -> int32_t { return ++*static_cast<int*>(count); },
                     .interruption_data = &asked};
  TnReaderHandle reader = 7;
  CHECK_FAILS(TnReaderCreate(&call, "CSVIter", options.data(), std::ssize(options), &reader), TN_ERROR_CALLBACK,
              "interrupted");
  CHECK((reader == 0 && asked == 1));
  call.size = offsetof(TnCallContext, is_interrupted);  // As a program that was built for ABI 1 sets it.
  Check(TnReaderCreate(&call, "CSVIter", options.data(), std::ssize(options), &reader));

  TnKVStoreHandle store = 0;
  Check(TnKVStoreCreate(nullptr, "local", &store));
  TnReaderHandle part = 7;
  Check(TnReaderShard(nullptr, reader, store, &part));
  CHECK(part == 0);
  CHECK(TnReaderShard(nullptr, store, reader, &part) == TN_ERROR_INVALID_HANDLE);
  const NDArray array = Vector({1, 2});
  const TnNDArrayHandle handle = array.get();
  int32_t same = 0;
  Check(TnKVStoreCompareArrays(nullptr, store, nullptr, &handle, 1, &same));
  CHECK(same == 1);
  Check(TnKVStoreFree(store));
  Check(TnReaderFree(reader));
}
