#include "proxy/audit/read/verify.hpp"

#include <algorithm>
#include <deque>

#include <fmt/format.h>
#include <unistd.h>

#include "policy/base/json.hpp"
#include "policy/base/text.hpp"
#include "proxy/audit/read/log_files.hpp"
#include "proxy/audit/write/line_hash.hpp"
#include "proxy/audit/write/rotated.hpp"

namespace penstock::reports {
namespace {

using audit::LineHash;

/// Whether rotation explains that a file opens with this `seq`.
bool follows_rotation(const std::string& file, std::uint64_t seq) {
  return is_rotated(file) || ::access(audit::rotated_name(file, seq - 1).c_str(), F_OK) == 0;
}

struct Place {
  void move_to(const Line& to) {
    file = to.file;
    line = to.number;
  }

  std::string file;
  std::uint64_t line = 0;
};

/// Where a chain stood when a line of another came. During an upgrade, two processes write to one stdout.
struct Paused {
  std::uint64_t last_seq;
  LineHash link;
  Place place;
};
constexpr std::size_t max_paused = 16;

class Verifier {
 public:
  Verifier(audit::LineHasher hasher, const Demands& demands) : hasher_(std::move(hasher)), demands_(demands) {}

  /// False once the chain is broken.
  bool take(const Line& line) {
    before_ = here_;
    here_.move_to(line);
    const std::optional<std::string_view> prev = audit::prev_of(line.text);
    const std::optional<std::uint64_t> seq = seq_of(line.text);
    if (!prev || !seq) return take_torn(line.text);
    const bool is_sound = verdict_.torn_at_end != 0 ? check_recovery(line.text, *seq, *prev) : check_link(*seq, *prev);
    if (!is_sound) return false;
    if (++verdict_.records == 1) verdict_.first_seq = *seq;
    verdict_.last_seq = *seq;
    note_event(line.text);
    link_ = hasher_.hash_of(line.text);
    has_met_anchor_ = has_met_anchor_ || link_.text() == demands_.anchor;
    return true;
  }

  Verdict finish() && {
    if (verdict_.records != 0) verdict_.last_hash = link_.text();
    if (!verdict_.breach && !demands_.anchor.empty() && !has_met_anchor_) {
      blame(here_, "the log ends here, and no line has the anchor's hash: lines were cut from the end, or rewritten");
    }
    return std::move(verdict_);
  }

 private:
  bool blame(const Place& place, std::string why) {
    verdict_.breach = {place.file, place.line, std::move(why)};
    return false;
  }

  void note_event(std::string_view text) {
    constexpr std::string_view opening = R"(,"event":")";
    const std::size_t found = text.find(opening);
    if (found == std::string_view::npos) return;
    text.remove_prefix(found + opening.size());
    const std::string_view event = take_until(text, '"');
    if (event == "start") ++verdict_.unended_starts;
    if (event == "unclean_stop") ++verdict_.unclean_stops;
    if (event.ends_with("stop") && verdict_.unended_starts > 0) --verdict_.unended_starts;
  }

  bool take_torn(std::string_view text) {
    if (!audit::is_torn(text)) return blame(here_, "this line is not a record, nor the start of one");
    if (++verdict_.torn_at_end == 1) {
      first_torn_ = here_;
      torn_ = link_;
    }
    torn_ = hasher_.extend(torn_, text);
    last_torn_ = hasher_.hash_of(text);
    return true;
  }

  bool check_link(std::uint64_t seq, std::string_view prev) {
    const bool opens_chain = seq == 1 && prev == LineHash().text();
    if (verdict_.records == 0) return check_start(seq, opens_chain);
    if (opens_chain) {
      const bool is_another_log = here_.line == 1 && !is_rotated(here_.file) && !is_rotated(before_.file);
      ++verdict_.chains;
      if (demands_.may_be_partial) pause_chain();
      return is_another_log || demands_.may_be_partial ||
             blame(here_, "a new chain starts here; if the log was a proxy's stdout across restarts, pass --partial");
    }
    if (prev != link_.text()) resume_chain(seq, prev);
    const std::uint64_t expected = verdict_.last_seq + 1;
    if (seq != expected) {
      const std::string_view cause = prev == link_.text() ? "it was changed"
                                     : seq < expected     ? "a line was repeated or moved"
                                     : here_.line == 1    ? "a file or its last lines are missing"
                                                          : "lines were removed or moved";
      return blame(here_, fmt::format("this line has seq {} where {} was due: {}", seq, expected, cause));
    }
    if (prev != link_.text()) {
      return blame(before_, "this line's hash is not the next line's `prev`: one of the two was changed" + key_hint());
    }
    has_linked_ = true;
    return true;
  }

  void pause_chain() {
    if (paused_.size() == max_paused) paused_.pop_front();
    paused_.push_back({verdict_.last_seq, link_, before_});
  }

  /// Turns to the paused chain that the line links to. Failing that, its `seq` says which chain to blame.
  void resume_chain(std::uint64_t seq, std::string_view prev) {
    auto found = std::ranges::find_if(paused_, [&](const Paused& chain) { return chain.link.text() == prev; });
    if (found == paused_.end() && seq != verdict_.last_seq + 1) {
      found = std::ranges::find(paused_, seq - 1, &Paused::last_seq);
    }
    if (found == paused_.end()) return;
    Paused chain = std::move(*found);
    paused_.erase(found);
    pause_chain();
    verdict_.last_seq = chain.last_seq;
    link_ = chain.link;
    before_ = std::move(chain.place);
  }

  bool check_start(std::uint64_t seq, bool opens_chain) {
    ++verdict_.chains;
    if (opens_chain) return true;
    if (seq <= 1) return blame(here_, "the first line of a chain has seq 1 and a `prev` of zeros: it was changed");
    return demands_.may_be_partial || follows_rotation(here_.file, seq) ||
           blame(here_, fmt::format("the log starts at seq {}: earlier lines were removed or moved; if they were "
                                    "rotated away, pass --partial",
                                    seq));
  }

  bool check_recovery(std::string_view text, std::uint64_t seq, std::string_view prev) {
    const std::uint64_t count = verdict_.torn_at_end;
    const std::optional<Entry> entry = parser_.parse(text);
    if (!entry || entry->event != "recovered") {
      return blame(first_torn_,
                   "this line is not whole, and no `recovered` record follows: it was changed or inserted");
    }
    const bool is_first = verdict_.records == 0;
    const bool starts_late = is_first && seq > count + 1;
    if (is_first && !check_start(seq - count, !starts_late)) return false;
    const bool is_covered =
        starts_late || (seq == verdict_.last_seq + count + 1 && entry->text("torn") == torn_.text());
    if (!is_covered || prev != last_torn_.text() ||
        integer_member(*entry->members, "torn_lines") != static_cast<std::int64_t>(count)) {
      return blame(first_torn_,
                   "the `recovered` record does not match this torn line and the line before it: one of "
                   "them was changed" +
                       key_hint());
    }
    verdict_.recovered_lines += std::exchange(verdict_.torn_at_end, 0);
    return true;
  }

  std::string key_hint() const {
    if (has_linked_) return {};
    return demands_.key.empty() ? ", or the chain has a key (give --policy, --key-file or --key-env)"
                                : ", or the key is wrong (for a chain that has none, pass --no-key)";
  }

  audit::LineHasher hasher_;
  const Demands& demands_;
  EntryParser parser_;
  Verdict verdict_;
  Place here_;
  Place before_;
  Place first_torn_;
  LineHash link_;  // To the last whole line.
  LineHash torn_;
  LineHash last_torn_;
  std::deque<Paused> paused_;  // The most recent last.
  bool has_linked_ = false;
  bool has_met_anchor_ = false;
};

}  // namespace

Result<Verdict> verify(const Logs& logs, const Demands& demands) {
  Result<audit::LineHasher> hasher = audit::LineHasher::create(demands.key);
  if (!hasher) return hasher.error();
  Verifier verifier(std::move(*hasher), demands);
  if (Status read = read_lines(logs, [&](const Line& line) { return verifier.take(line); }); !read) return read.error();
  return std::move(verifier).finish();
}

}  // namespace penstock::reports
