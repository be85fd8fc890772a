#include "proxy/http/codings/coding.hpp"

#include <string>
#include <utility>

namespace penstock::http::codings {
namespace {

constexpr std::pair<std::string_view, Coding> names[] = {
    {"gzip", Coding::gzip},
    {"deflate", Coding::deflate},
    {"br", Coding::brotli},
    {"zstd", Coding::zstd},
    {"identity", Coding::identity},
    {"x-gzip", Coding::gzip},
    // Misconfigured servers send these, and clients take the body as it is.
    {"none", Coding::identity},
    {"utf-8", Coding::identity},
    {"binary", Coding::identity},
};

std::optional<Coding> named(std::string_view name) {
  for (const auto& [each, coding] : names) {
    if (equals_ignoring_case(each, name)) return coding;
  }
  return std::nullopt;
}

template <class Visit>
void for_each_member(const Fields& fields, std::string_view name, Visit visit) {
  for (const Field field : fields) {
    if (!field.is(name)) continue;
    for (std::string_view rest = field.value; !rest.empty();) {
      if (const std::string_view member = trim(take_until(rest, ',')); !member.empty()) visit(member);
    }
  }
}

bool is_readable(std::string_view offer) { return named(trim(take_until(offer, ';'))).has_value(); }

}  // namespace

std::optional<Coding> coding_in(const Fields& fields, std::string_view name) {
  std::optional<Coding> found = Coding::identity;
  int layers = 0;
  for_each_member(fields, name, [&](std::string_view member) {
    const std::optional<Coding> coding = named(member);
    if (coding == Coding::identity) return;
    ++layers;
    if (!equals_ignoring_case(member, "aws-chunked")) found = coding;
  });
  return layers > 1 ? std::nullopt : found;
}

void offer_only_readable(Fields& fields, std::string_view name) {
  bool all_readable = true;
  for_each_member(fields, name, [&](std::string_view offer) { all_readable = all_readable && is_readable(offer); });
  if (all_readable) return;
  std::string kept;
  for_each_member(fields, name, [&](std::string_view offer) {
    if (is_readable(offer)) kept.append(kept.empty() ? "" : ", ").append(offer);
  });
  fields.set(name, kept.empty() ? "identity" : kept);
}

}  // namespace penstock::http::codings
