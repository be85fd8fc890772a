#include "proxy/sandbox/redirection.hpp"

#include <cerrno>

#include <netinet/in.h>
#include <netinet/ip_icmp.h>
// The kernel's headers must follow the C library's.
#include <linux/netfilter.h>
#include <linux/netfilter/nf_tables.h>
#include <linux/netfilter/nfnetlink.h>
#include <linux/netlink.h>

#include "proxy/os/file.hpp"

namespace penstock::sandbox {
namespace {

using Bytes = std::string;

constexpr std::uint32_t destination_address_offset = 16;
constexpr std::uint32_t destination_port_offset = 2;
constexpr int nat_priority = -100;

template <class T>
Bytes bytes_of(const T& value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

Bytes attribute(int type, const Bytes& value) {
  Bytes out =
      bytes_of(nlattr{static_cast<std::uint16_t>(sizeof(nlattr) + value.size()), static_cast<std::uint16_t>(type)}) +
      value;
  out.resize(NLA_ALIGN(out.size()));
  return out;
}

Bytes nested(int type, const Bytes& attributes) { return attribute(type | NLA_F_NESTED, attributes); }
Bytes text(int type, const char* value) { return attribute(type, Bytes(value) + '\0'); }
Bytes number(int type, std::uint32_t value) { return attribute(type, bytes_of(htonl(value))); }

Bytes expression(const char* name, const Bytes& attributes) {
  return nested(NFTA_LIST_ELEM, text(NFTA_EXPR_NAME, name) + nested(NFTA_EXPR_DATA, attributes));
}

Bytes compare(nft_cmp_ops operation, const Bytes& value) {
  return expression("cmp", number(NFTA_CMP_SREG, NFT_REG_1) + number(NFTA_CMP_OP, operation) +
                               nested(NFTA_CMP_DATA, attribute(NFTA_DATA_VALUE, value)));
}

Bytes header_test(nft_payload_bases header, std::uint32_t offset, nft_cmp_ops operation, const Bytes& value) {
  return expression("payload", number(NFTA_PAYLOAD_DREG, NFT_REG_1) + number(NFTA_PAYLOAD_BASE, header) +
                                   number(NFTA_PAYLOAD_OFFSET, offset) +
                                   number(NFTA_PAYLOAD_LEN, static_cast<std::uint32_t>(value.size()))) +
         compare(operation, value);
}

Bytes protocol_is(std::uint8_t protocol) {
  return expression("meta", number(NFTA_META_DREG, NFT_REG_1) + number(NFTA_META_KEY, NFT_META_L4PROTO)) +
         compare(NFT_CMP_EQ, bytes_of(protocol));
}

Bytes redirect_to(std::uint16_t port) {
  const Bytes value = nested(NFTA_IMMEDIATE_DATA, attribute(NFTA_DATA_VALUE, bytes_of(htons(port))));
  return expression("immediate", number(NFTA_IMMEDIATE_DREG, NFT_REG_1) + value) +
         expression("redir", number(NFTA_REDIR_REG_PROTO_MIN, NFT_REG_1));
}

Bytes message(int type, int flags, nfgenmsg subject, const Bytes& attributes) {
  const nlmsghdr header{.nlmsg_len = static_cast<std::uint32_t>(sizeof header + sizeof subject + attributes.size()),
                        .nlmsg_type = static_cast<std::uint16_t>(type),
                        .nlmsg_flags = static_cast<std::uint16_t>(NLM_F_REQUEST | flags)};
  return bytes_of(header) + bytes_of(subject) + attributes;
}

Bytes create(nf_tables_msg_types type, const Bytes& attributes) {
  // A table, a chain and a rule all name their table in the first attribute.
  return message(NFNL_SUBSYS_NFTABLES << 8 | type, NLM_F_CREATE | NLM_F_APPEND, {.nfgen_family = NFPROTO_IPV4},
                 text(NFTA_TABLE_NAME, "penstock") + attributes);
}

/// A chain on the output hook, named after its type.
Bytes chain(const char* type, int priority, std::initializer_list<Bytes> rules) {
  const Bytes hook =
      number(NFTA_HOOK_HOOKNUM, NF_INET_LOCAL_OUT) + number(NFTA_HOOK_PRIORITY, static_cast<std::uint32_t>(priority));
  Bytes messages = create(NFT_MSG_NEWCHAIN,
                          text(NFTA_CHAIN_NAME, type) + text(NFTA_CHAIN_TYPE, type) + nested(NFTA_CHAIN_HOOK, hook));
  for (const Bytes& rule : rules)
    messages += create(NFT_MSG_NEWRULE, text(NFTA_RULE_CHAIN, type) + nested(NFTA_RULE_EXPRESSIONS, rule));
  return messages;
}

Bytes ruleset(const IpAddress& own_address) {
  const auto address_is_not = [](const Bytes& start) {
    return header_test(NFT_PAYLOAD_NETWORK_HEADER, destination_address_offset, NFT_CMP_NEQ, start);
  };
  const Bytes remote =
      address_is_not("\x7f") + address_is_not({own_address.bytes().begin(), own_address.bytes().end()});
  const Bytes dns =
      header_test(NFT_PAYLOAD_TRANSPORT_HEADER, destination_port_offset, NFT_CMP_EQ, bytes_of(htons(dns_port))) +
      redirect_to(dns_port);
  const Bytes reject =
      expression("reject", number(NFTA_REJECT_TYPE, NFT_REJECT_ICMP_UNREACH) +
                               attribute(NFTA_REJECT_ICMP_CODE, bytes_of(std::uint8_t{ICMP_PORT_UNREACH})));
  const nfgenmsg batch{.res_id = htons(NFNL_SUBSYS_NFTABLES)};
  return message(NFNL_MSG_BATCH_BEGIN, 0, batch, "") + create(NFT_MSG_NEWTABLE, "") +
         chain("nat", nat_priority,
               {protocol_is(IPPROTO_UDP) + dns, protocol_is(IPPROTO_TCP) + dns,
                remote + protocol_is(IPPROTO_TCP) + redirect_to(transparent_port)}) +
         chain("filter", 0, {remote + reject}) + message(NFNL_MSG_BATCH_END, 0, batch, "");
}

}  // namespace

Result<Descriptor> redirect_to_proxy(const IpAddress& own_address) {
  Descriptor socket(::socket(AF_NETLINK, SOCK_RAW | SOCK_NONBLOCK | SOCK_CLOEXEC, NETLINK_NETFILTER));
  if (socket && write_all(socket, ruleset(own_address))) {
    // The kernel has done the whole batch by now, and answers only if it refused something.
    struct {
      nlmsghdr header;
      int error;
    } answer{};
    if (::recv(socket.get(), &answer, sizeof answer, 0) < 0 && errno == EAGAIN) return socket;
    errno = -answer.error;
  }
  Error error = file_error("load", "the sandbox's network rules");
  error.message += "; `run` needs the kernel's nf_tables, nft_chain_nat, nft_redir and nft_reject_ipv4";
  return error;
}

}  // namespace penstock::sandbox
