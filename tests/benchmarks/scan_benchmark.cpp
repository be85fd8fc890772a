// usage: scan_benchmark [BENCHMARK OPTIONS] [baseline|avx2|avx512] < SOURCE_TEXT
#include <algorithm>
#include <iostream>
#include <iterator>
#include <random>
#include <string>
#include <vector>

#include <benchmark/benchmark.h>
#include <hs.h>
#include <re2/set.h>

#include "policy/base/encoding.hpp"
#include "policy/redaction/detector_set.hpp"
#include "policy/redaction/detectors/catalogue.hpp"
#include "policy/redaction/known_secrets.hpp"
#include "policy/redaction/scanner.hpp"
#include "policy/redaction/simd/kernels.hpp"
#include "tests/policy/redaction/detectors/samples.hpp"

namespace penstock::redaction {
namespace {

constexpr std::size_t record_size = 16 * 1024;  // As TLS gives them.
constexpr std::size_t made_size = 1024 * 1024;

std::shared_ptr<const Matcher> matcher_with(int secrets, const DetectorChoice& choice = {},
                                            std::string_view recipe = "{a40}") {
  KnownSecrets known;
  DetectorSamples samples(2);
  for (int n = 0; n < secrets; ++n) {
    if (!known.add(std::to_string(n), Secret(samples.fill(recipe)))) std::abort();
  }
  known.set_detectors(*DetectorSet::compile(choice));
  return known.matcher();
}

template <class Make>
std::string filled_with(Make make) {
  std::string text;
  while (text.size() < made_size) text += make();
  return text;
}

void scan(benchmark::State& state, const std::shared_ptr<const Matcher>& matcher, Treatment treatment,
          std::string_view text) {
  std::string record;
  while (state.KeepRunning()) {
    Scanner scanner(*matcher, treatment, Scanner::Content::maybe_binary);
    for (std::size_t at = 0; at < text.size(); at += record_size) {
      record = text.substr(at, record_size);
      if (scanner.feed(record, at + record_size >= text.size()).must_cut) state.SkipWithError("the stream was cut");
    }
  }
  state.SetBytesProcessed(state.iterations() * std::ssize(text));
}

void scan_with_re2_set(benchmark::State& state, std::string_view text) {
  RE2::Options options(RE2::Latin1);
  options.set_max_mem(256 << 20);
  RE2::Set set(options, RE2::UNANCHORED);
  for (const Detector& detector : detector_catalogue()) {
    if (detector.group == DetectorGroup::credentials) set.Add(std::string(detector.pattern), nullptr);
  }
  if (!set.Compile()) state.SkipWithError("the set did not compile");
  std::vector<int> matched;
  const auto scan_once = [&] {
    for (std::size_t at = 0; at < text.size(); at += record_size) {
      set.Match({text.data() + at, std::min(record_size, text.size() - at)}, &matched);
    }
  };
  scan_once();  // It builds its automaton as it goes.
  while (state.KeepRunning()) scan_once();
  state.SetBytesProcessed(state.iterations() * std::ssize(text));
}

/// The detectors' prefixes alone, in block mode, which is its fastest, and compiled for this processor.
void scan_with_vectorscan(benchmark::State& state, std::string_view text) {
  std::vector<const char*> prefixes;
  std::vector<std::size_t> sizes;
  std::vector<unsigned> ids;
  for (const Detector& detector : detector_catalogue()) {
    if (detector.group != DetectorGroup::credentials) continue;
    for (const std::string_view anchor : detector.anchors) {
      ids.push_back(prefixes.size());
      prefixes.push_back(anchor.data());
      sizes.push_back(anchor.size());
    }
  }
  hs_database_t* database = nullptr;
  hs_compile_error_t* error = nullptr;
  hs_scratch_t* scratch = nullptr;
  if (hs_compile_lit_multi(prefixes.data(), nullptr, ids.data(), sizes.data(), ids.size(), HS_MODE_BLOCK, nullptr,
                           &database, &error) != HS_SUCCESS ||
      hs_alloc_scratch(database, &scratch) != HS_SUCCESS) {
    state.SkipWithError("the prefixes did not compile");
  }
  const auto go_on = [](unsigned, unsigned long long, unsigned long long, unsigned, void*) { return 0; };
  std::string record;
  while (state.KeepRunning()) {
    for (std::size_t at = 0; at < text.size(); at += record_size) {
      record = text.substr(at, record_size);
      if (hs_scan(database, record.data(), record.size(), 0, scratch, go_on, nullptr) != HS_SUCCESS) {
        state.SkipWithError("the scan failed");
      }
    }
  }
  state.SetBytesProcessed(state.iterations() * std::ssize(text));
  hs_free_scratch(scratch);
  hs_free_database(database);
  hs_free_compile_error(error);
}

/// As when it is first seen. A text that comes again is not searched.
void search_short_text(benchmark::State& state, std::string_view text) {
  const auto matcher = matcher_with(4);
  while (state.KeepRunning()) benchmark::DoNotOptimize(matcher->search(text, Treatment::text(Action::mask)).size());
}

void add_and_forget(benchmark::State& state) {
  KnownSecrets known;
  DetectorSamples samples(3);
  const auto add = [&](std::int64_t n) {
    if (!known.add(std::to_string(n), Secret(samples.fill("{a40}")))) state.SkipWithError("no room");
  };
  std::int64_t next = 0;
  while (next < state.range()) add(next++);
  for (; state.KeepRunning(); ++next) {
    add(next);
    known.forget(std::to_string(next - state.range()));
    benchmark::DoNotOptimize(known.matcher());
  }
}

void register_all(const std::string& source) {
  using benchmark::RegisterBenchmark;
  constexpr Treatment masking = Treatment::text(Action::mask);
  const auto usual = matcher_with(4);
  const auto add = [&](const std::string& name, const std::string& text) {
    RegisterBenchmark(name.c_str(), scan, usual, masking, text);
  };
  DetectorSamples samples(1);
  std::string json;
  append_json_string(json, source);

  RegisterBenchmark("source/re2_set", scan_with_re2_set, source);
  RegisterBenchmark("source/vectorscan", scan_with_vectorscan, source);
  add("source/default", source);
  RegisterBenchmark("source/known_only", scan, usual, Treatment::known_only(Action::mask), source);
  RegisterBenchmark("source/5000_secrets", scan, matcher_with(5000), masking, source);
  RegisterBenchmark("source/short_secrets", scan, matcher_with(4, {}, "{a16}"), masking, source);
  RegisterBenchmark("source/short_passwords", scan, matcher_with(4, {}, "{a8}!{a7}"), masking, source);
  RegisterBenchmark("source/with_pii", scan, matcher_with(4, {.pii = true}), masking, source);
  RegisterBenchmark("json/vectorscan", scan_with_vectorscan, json);
  add("json/default", json);
  RegisterBenchmark("json/known_only", scan, usual, Treatment::known_only(Action::mask), json);
  add("random_base64", filled_with([&] { return samples.fill("{u1000}"); }));
  add("random_base64_in_lines", filled_with([&] { return samples.fill("{b76}\n"); }));

  std::mt19937 random(source.size());
  const auto any_detector = [&]() -> const Detector& {
    for (;;) {
      const Detector& detector = detector_catalogue()[random() % detector_catalogue().size()];
      if (detector.group == DetectorGroup::credentials) return detector;
    }
  };
  add("near_miss/anchors", filled_with([&] { return std::string(*any_detector().anchors.begin()) + ' '; }));
  add("near_miss/keys_cut_short", filled_with([&] {
        const DetectorSample key = samples.make(any_detector().name);
        return key.text.substr(0, key.secret_at + std::min<std::size_t>(key.secret_size - 1, 19)) + ' ';
      }));
  add("near_miss/keys_too_long", filled_with([&] { return samples.fill("AKIA") + std::string(17, 'B') + ' '; }));
  add("near_miss/overlapping", filled_with([&] { return random() % 100 == 0 ? " " : "-eyJ"; }));
  add("near_miss/short_anchor", filled_with([] { return "hf_"; }));
  add("near_miss/urls", filled_with([&] { return samples.fill("://{a4}:{a4} "); }));
  add("near_miss/escapes", filled_with([] { return R"(%41\n\u0041)"; }));
  add("near_miss/encoded_text", filled_with([&] { return base64_encode(samples.fill("ghp_{a30}")) + ' '; }));

  RegisterBenchmark("log/method", search_short_text, "GET");
  RegisterBenchmark("log/path", search_short_text, "/repos/octo/widgets/pulls/1234/files");
  RegisterBenchmark("field/short", search_short_text, "accept: application/json");
  RegisterBenchmark("field/long", search_short_text,
                    "user-agent: Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/126.0");
  RegisterBenchmark("add_and_forget", add_and_forget)->Arg(10)->Arg(10000);
  RegisterBenchmark("compile", [](benchmark::State& state) {
    while (state.KeepRunning()) benchmark::DoNotOptimize(DetectorSet::compile({}));
  });
}

}  // namespace
}  // namespace penstock::redaction

int main(int argc, char** argv) {
  benchmark::Initialize(&argc, argv);
  for (const auto* supported : penstock::redaction::supported_kernels()) {
    if (argc != 2 || supported->name != argv[1]) continue;
    penstock::redaction::kernels = supported;
    --argc;
  }
  if (benchmark::ReportUnrecognizedArguments(argc, argv)) return 2;
  benchmark::AddCustomContext("kernels", std::string(penstock::redaction::kernels->name));
  std::ios::sync_with_stdio(false);
  const std::string source(std::istreambuf_iterator<char>(std::cin), {});
  if (source.empty()) {
    std::cerr << "there is no text to scan; give some source code on standard input\n";
    return 2;
  }
  penstock::redaction::register_all(source);
  benchmark::RunSpecifiedBenchmarks();
}
