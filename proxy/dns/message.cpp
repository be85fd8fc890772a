#include "proxy/dns/message.hpp"

namespace penstock::dns {
namespace {

constexpr std::size_t header_size = 12;
constexpr std::size_t max_label_size = 63;
constexpr std::size_t max_name_size = 255;

constexpr unsigned response_flag = 0x8000;
constexpr unsigned opcode_bits = 0x7800;
constexpr unsigned recursion_desired = 0x0100;
constexpr unsigned recursion_available = 0x0080;
constexpr unsigned checking_disabled = 0x0010;
constexpr unsigned dnssec_ok_flag = 0x8000;
constexpr unsigned pointer_mark = 0xc0;

constexpr unsigned type_a = 1;
constexpr unsigned type_aaaa = 28;
constexpr unsigned type_opt = 41;
constexpr unsigned class_internet = 1;

constexpr unsigned ttl_seconds = 60;
constexpr unsigned advertised_size = 1232;

/// Past the end it gives nothing and zeros, and remembers that it failed.
struct Reader {
  std::string_view take(std::size_t size) {
    failed = failed || size > rest.size();
    if (failed) return {};
    const std::string_view taken = rest.substr(0, size);
    rest.remove_prefix(size);
    return taken;
  }
  unsigned byte() {
    const std::string_view taken = take(1);
    return failed ? 0 : static_cast<unsigned char>(taken.front());
  }
  std::uint16_t number() {
    const std::string_view taken = take(2);
    return failed ? 0 : read_number(taken);
  }

  std::string_view rest;
  bool failed = false;
};

/// The first name of a message has nothing before it to point to, so a pointer is a fault.
void read_question(Reader& reader, Query& query) {
  const std::string_view start = reader.rest;
  std::string name;
  bool has_dot_in_label = false;
  while (const unsigned size = reader.byte()) {
    if (size > max_label_size || name.size() + size + 1 >= max_name_size) reader.failed = true;
    const std::string_view label = reader.take(size);
    has_dot_in_label = has_dot_in_label || label.find('.') != std::string_view::npos;
    name.append(label).push_back('.');
  }
  const unsigned type = reader.number();
  const bool is_internet = reader.number() == class_internet;
  if (reader.failed) return;

  query.question = start.substr(0, start.size() - reader.rest.size());
  if (is_internet && type == type_a) query.wanted = Wanted::ipv4;
  if (is_internet && type == type_aaaa) query.wanted = Wanted::ipv6;
  if (name.empty()) return;
  if (Result<Host> host = Host::parse(name); host && !host->address() && !has_dot_in_label) {
    query.name = std::move(*host);
  } else {
    query.code = Code::no_such_name;
  }
}

/// True if it is the root. A pointer is not followed.
bool skip_name(Reader& reader) {
  unsigned size = reader.byte();
  const bool is_root = size == 0;
  for (; size != 0 && size <= max_label_size; size = reader.byte()) reader.take(size);
  if (size >= pointer_mark) {
    reader.take(1);
  } else if (size != 0) {
    reader.failed = true;
  }
  return is_root;
}

void read_additional(Reader& reader, Query& query) {
  const bool is_root = skip_name(reader);
  const unsigned type = reader.number();
  reader.take(3);  // In an OPT record, the client's datagram size and the extended code.
  const unsigned version = reader.byte();
  const unsigned flags = reader.number();
  reader.take(reader.number());
  if (type != type_opt) return;
  if (query.edns || !is_root) reader.failed = true;
  query.edns = true;
  query.dnssec_ok = (flags & dnssec_ok_flag) != 0;
  if (version != 0) query.code = Code::bad_version;
}

void append_numbers(std::string& out, std::initializer_list<std::size_t> numbers) {
  for (const std::size_t number : numbers) append_number(out, number);
}

}  // namespace

std::uint16_t read_number(std::string_view bytes) {
  return static_cast<std::uint16_t>(static_cast<unsigned char>(bytes[0]) * 256U + static_cast<unsigned char>(bytes[1]));
}

void append_number(std::string& out, std::size_t number) {
  out.push_back(static_cast<char>(number >> 8U));
  out.push_back(static_cast<char>(number));
}

std::optional<Query> parse_query(std::string_view bytes) {
  Reader reader{bytes};
  Query query{.id = reader.number(), .flags = reader.number()};
  const unsigned questions = reader.number();
  const unsigned answers = reader.number();
  const unsigned authorities = reader.number();
  const unsigned additionals = reader.number();
  if (reader.failed || (query.flags & response_flag) != 0) return std::nullopt;

  reader.failed = questions != 1 || answers != 0 || authorities != 0;
  read_question(reader, query);
  for (unsigned count = 0; count < additionals && !reader.failed; ++count) read_additional(reader, query);
  if (reader.failed || !reader.rest.empty()) query.code = Code::format_error;
  if ((query.flags & opcode_bits) != 0) query.code = Code::not_implemented;
  if (query.code != Code::no_error) query.name.reset();
  return query;
}

std::string write_reply(const Query& query, const std::optional<IpAddress>& answer) {
  const auto code = static_cast<unsigned>(query.code);
  const unsigned echoed = query.flags & (opcode_bits | recursion_desired | checking_disabled);
  std::string reply;
  append_numbers(reply, {query.id, response_flag | recursion_available | echoed | (code & 0xfU),
                         query.question.empty() ? 0U : 1U, answer ? 1U : 0U, 0, query.edns ? 1U : 0U});
  reply += query.question;
  if (answer) {
    const auto bytes = answer->bytes();
    append_numbers(reply, {(pointer_mark << 8U) | header_size, answer->is_v4() ? type_a : type_aaaa, class_internet, 0,
                           ttl_seconds, bytes.size()});
    reply.append(bytes.begin(), bytes.end());
  }
  if (query.edns) {
    reply.push_back('\0');
    append_numbers(reply, {type_opt, advertised_size, (code >> 4U) << 8U, query.dnssec_ok ? dnssec_ok_flag : 0, 0});
  }
  return reply;
}

}  // namespace penstock::dns
