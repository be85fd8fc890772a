#include "policy/yaml/source_text.hpp"

#include <algorithm>
#include <array>

#include <re2/re2.h>

#include "policy/base/text.hpp"

namespace penstock::policy::loader {
namespace {

constexpr auto npos = std::string_view::npos;
constexpr std::string_view save_as_utf8 = "save the file as UTF-8 text";

bool is_json(std::string_view source) { return trim(source).starts_with('{'); }

void append_utf8(std::string& out, char32_t code) {
  constexpr std::array<char32_t, 4> lead{0x00, 0xC0, 0xE0, 0xF0};
  const unsigned more = code < 0x80 ? 0 : code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
  out += static_cast<char>(lead[more] | code >> (6 * more));
  for (unsigned i = more; i-- > 0;) out += static_cast<char>(0x80 | (code >> (6 * i) & 0x3F));
}

char32_t from_surrogates(char32_t high, char32_t low) { return 0x10000 + ((high & 0x3FF) << 10 | (low & 0x3FF)); }

std::string from_utf16(std::string_view bytes, bool big_endian) {
  if (bytes.size() % 2 != 0) fail({}, "the file is cut short in the middle of a UTF-16 character", save_as_utf8);
  const auto unit = [&](std::size_t at) -> char32_t {
    const char32_t first = static_cast<unsigned char>(bytes[at]);
    const char32_t second = static_cast<unsigned char>(bytes[at + 1]);
    return big_endian ? first << 8 | second : second << 8 | first;
  };
  std::string text;
  for (std::size_t at = 0; at < bytes.size(); at += 2) {
    char32_t code = unit(at);
    if ((code & 0xFC00) == 0xD800 && at + 2 < bytes.size() && (unit(at + 2) & 0xFC00) == 0xDC00) {
      at += 2;
      code = from_surrogates(code, unit(at));
    }
    append_utf8(text, code);
  }
  return text;
}

// Without a byte-order mark, UTF-16 shows in the zero half of its first character (YAML 1.2, 5.2).
std::string to_utf8(std::string_view bytes) {
  if (bytes.size() < 2) return std::string(bytes);
  if (bytes.starts_with("\xFE\xFF") || bytes[0] == '\0') return from_utf16(bytes, true);
  if (bytes.starts_with("\xFF\xFE") || bytes[1] == '\0') return from_utf16(bytes, false);
  return std::string(bytes);
}

// yaml-cpp would take 0x04 for the end of the file and drop the rest.
void check_no_control_character(std::string_view line, int number) {
  const auto found = std::ranges::find_if(line, [](unsigned char c) { return c < ' ' && c != '\t'; });
  if (found == line.end()) return;
  fail({number, static_cast<int>(found - line.begin()) + 1}, "a control character", save_as_utf8);
}

// JSON writers escape a character beyond U+FFFF as two surrogates, which yaml-cpp refuses.
void join_surrogate_escapes(std::string& json) {
  static const RE2 escape(R"((?i)\\(?:u(d[89ab][[:xdigit:]]{2})\\u(d[c-f][[:xdigit:]]{2})|\\))", RE2::Latin1);
  std::string joined;
  re2::StringPiece rest(json);
  const char* copied = json.data();
  for (std::string high, low; RE2::FindAndConsume(&rest, escape, &high, &low);) {
    if (high.empty()) continue;
    joined.append(copied, rest.data() - std::size(R"(\ud83d\ude00)") + 1);
    append_utf8(joined, from_surrogates(*parse_unsigned(high, 16), *parse_unsigned(low, 16)));
    copied = rest.data();
  }
  json = joined.append(copied, rest.data() + rest.size());
}

void check_typography(std::string_view text, Position position) {
  for (const std::string_view space : {"\u00A0", "\u2007", "\u202F", "\u200B", "\u3000", "\uFEFF"}) {
    if (const auto at = text.find(space); at != npos) {
      fail({position.line, position.column + static_cast<int>(at)}, "a non-breaking or invisible space",
           "retype it as a plain space");
    }
  }
  for (const std::string_view quote : {"\u201C", "\u201E", "\u2018", "\u201D", "\u2019"}) {
    if (const auto at = text.find(quote); at != npos) {
      fail({position.line, position.column + static_cast<int>(at)}, "a typographic quote",
           "retype it as a straight quote, \" or '");
    }
  }
}

// Fails if the line holds something that is known to derail the parser.
void check_suspect_line(std::string_view line, int number, bool in_json) {
  const auto place = [&](std::size_t at) { return Position{number, static_cast<int>(at) + 1}; };
  if (const auto tab = line.find('\t'); !in_json && tab < line.find_first_not_of(" \t")) {
    fail(place(tab), "a tab in the indentation", "indent with spaces");
  }
  if (line.starts_with("```")) fail(place(0), "a Markdown code fence", "remove the lines that start with ```");
  std::string unquoted(line);
  for (std::size_t at = 0; at < line.size(); ++at) {
    const char previous = at == 0 ? ' ' : line[at - 1];
    const bool starts_word = previous == ' ' || previous == '\t';
    if (starts_word && line[at] == '#') {
      unquoted.resize(at);
      break;
    }
    if (starts_word && line.substr(at, 2) == "//") fail(place(at), "// is not a comment", "start a comment with #");
    if ((line[at] != '"' && line[at] != '\'') || std::string_view(" \t[{,:").find(previous) == npos) continue;
    std::size_t end = at + 1;
    while (end < line.size() && line[end] != line[at]) end += line[at] == '"' && line[end] == '\\' ? 2 : 1;
    if (end >= line.size()) fail(place(at), "this quote is not closed on its line", "add the closing quote");
    unquoted.replace(at, end - at, end - at, ' ');
    at = end;
  }
  check_typography(unquoted, place(0));
}

struct Advice {
  std::string_view complaint, what, fix;
};

constexpr std::string_view star = "an unquoted value that starts with * is a YAML alias, and no anchor has this name";
constexpr std::string_view quote_star = "put the value in quotes, as in \"*.example.com\"";
constexpr std::string_view line_up =
    "line it up with the entries beside it, and check the line above for a missing colon";

constexpr std::array advice{
    Advice{"the referenced anchor", star, quote_star},
    Advice{"alias not found", star, quote_star},
    Advice{"illegal character found while scanning alias", star, quote_star},
    Advice{"unknown escape", "a backslash in double quotes starts an escape", "use single quotes"},
    Advice{"bad character found while scanning hex", "a backslash in double quotes starts an escape",
           "use single quotes"},
    Advice{"invalid unicode", "this escape is not a whole character", "write the character itself"},
    Advice{"end of sequence flow", "a [ list is not closed",
           "add the missing ] or comma, and quote any value that holds ?, [ or {"},
    Advice{"end of map flow", "a { mapping is not closed",
           "add the missing } or comma, and quote any value that holds ?, [ or {"},
    Advice{"unknown token", "YAML cannot read a character here",
           "quote the value: inside [ ] or { }, one that holds ?, [ or { needs quotes, as does any that starts with @, "
           "% or `"},
    Advice{"illegal flow end", "this bracket closes nothing", "remove it, or match it to the one that is open"},
    Advice{"illegal map value", "a key cannot start here",
           "check the indentation and the colon on the line above, or quote a value that holds ': '"},
    Advice{"end of map not found", "this does not fit the mapping above", line_up},
    Advice{"end of sequence not found", "this does not fit the list above", line_up},
    Advice{"illegal block entry", "a list item cannot start here", "put each - item on a line of its own"},
};

}  // namespace

std::string normalise_source(std::string_view bytes) {
  const std::string decoded = to_utf8(bytes);
  std::string_view rest = decoded;
  while (rest.starts_with("\uFEFF")) rest.remove_prefix(3);
  std::string source;
  source.reserve(rest.size() + 2);
  for (int number = 1; !rest.empty(); ++number) {
    const std::string_view line = rest.substr(0, rest.find_first_of("\r\n"));
    rest.remove_prefix(line.size());
    rest.remove_prefix(rest.starts_with("\r\r\n") ? 3 : rest.starts_with("\r\n") ? 2 : rest.empty() ? 0 : 1);
    check_no_control_character(line, number);
    // YAML allows tabs on a blank line and before a comment; yaml-cpp does not always.
    const std::size_t indent = std::min(line.find_first_not_of(" \t"), line.size());
    if (indent == line.size() || line[indent] == '#') {
      source.append(indent, ' ').append(line.substr(indent));
    } else {
      source += line;
    }
    source += '\n';
  }
  if (is_json(source)) join_surrogate_escapes(source);
  // yaml-cpp lets a quote that is never closed swallow the rest of the file, if the file ends with a line break.
  return source + '#';
}

void check_characters(std::string_view value, bool quoted, Position position) {
  if (std::ranges::all_of(value, is_ascii)) return;
  static const RE2 utf8("(?s).*");
  if (!RE2::FullMatch({value.data(), value.size()}, utf8)) fail(position, "this value is not UTF-8", save_as_utf8);
  if (!quoted) check_typography(value, position);
}

void fail_on_syntax(std::string_view source, Position position, std::string_view complaint) {
  const bool in_json = is_json(source);
  const int last_line = std::max(1, static_cast<int>(std::ranges::count(source, '\n')));
  if (position.line > last_line) position = {last_line, 1};
  for (int number = 1; number <= position.line; ++number) check_suspect_line(take_until(source, '\n'), number, in_json);
  for (const Advice& known : advice) {
    if (complaint.starts_with(known.complaint)) fail(position, known.what, known.fix);
  }
  // What follows a colon in a complaint is text from the file.
  fail(position, "bad syntax: " + std::string(take_until(complaint, ':')),
       "check the indentation, and quote any value that starts with punctuation");
}

}  // namespace penstock::policy::loader
