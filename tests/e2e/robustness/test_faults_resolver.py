"""Resolvers that fail, lie or are slow. Every address that they give is on loopback."""

import threading

import pytest
from dnslib import AAAA, CNAME, QTYPE, RCODE, RR, A, DNSQuestion
from harness.faults import GARBAGE, cap_memory, conclude
from harness.network import bound_socket
from harness.protocols.versions import StreamClient
from harness.support import MIB, wait_for
from harness.upstream import Site

LIE = "127.0.0.2"


@pytest.fixture
def healthy(lab):
    """Needs no lookup."""
    return lab.upstream("127.0.0.1", tls=False)


def changed(*answers, **header):
    def tamper(reply):
        for name, value in header.items():
            setattr(reply.header, name, value)
        reply.rr = [RR(name, QTYPE.reverse[type(data).__name__], rdata=data, ttl=60) for name, data in answers]
        return [reply.pack()]

    return tamper


def with_another_id(reply):
    return changed(("api.test", A(LIE)), id=reply.header.id ^ 0x5555)(reply)


def with_another_question(reply):
    reply.questions = [DNSQuestion("other.test", reply.q.qtype)]
    return changed(("other.test", A(LIE)))(reply)


FAILURES = {
    "no such name": changed(rcode=RCODE.NXDOMAIN),
    "a failure": changed(rcode=RCODE.SERVFAIL),
    "a refusal": changed(rcode=RCODE.REFUSED),
    "no address": changed(),
    "truncated, with no TCP": changed(tc=1),
    "a loop of aliases": changed(("api.test", CNAME("b.test")), ("b.test", CNAME("api.test"))),
    "an address of another name": changed(("other.test", A(LIE))),
    "a torn answer": lambda reply: [changed(("api.test", A(LIE)))(reply)[0][:-2]],
    "another id": with_another_id,
    "another question": with_another_question,
    "garbage": lambda _reply: [GARBAGE, b"\0"],
    "silence": lambda _reply: [],
}


@pytest.mark.parametrize("failure", FAILURES)
def test_a_useless_answer_dials_nothing(lab, upstream, healthy, failure):
    decoy = lab.upstream("decoy.test", address=LIE, port=upstream.port)
    site = Site(upstream.host, upstream.port, tls=False)
    proxy = cap_memory(lab.proxy(site.rule(), healthy.rule(), upstream={"timeouts": {"connect": "1s"}}))
    lab.dns.tamper = FAILURES[failure]
    assert proxy.fetch(site).outcome == "dns_failed"
    assert decoy.connections == upstream.connections == []
    assert conclude(proxy, healthy, 1)[0]["reason"] == "dns_failed"


def test_forged_answers_do_not_displace_the_true_one(lab, upstream, healthy):
    def forge_first(reply):
        true = reply.pack()
        forged = [*with_another_id(reply.parse(true)), *with_another_question(reply.parse(true)), GARBAGE]
        return [*forged, true]

    proxy = lab.proxy(upstream.rule(), healthy.rule())
    lab.dns.tamper = forge_first
    assert proxy.fetch(upstream).status == 200
    assert conclude(proxy, healthy, 1)[0]["address"] == "127.0.0.1"


@pytest.mark.parametrize(
    "answers",
    [
        [("api.test", A(LIE))],
        [("api.test", AAAA("::ffff:7f00:2"))],
        [("api.test", CNAME("decoy.test")), ("decoy.test", A(LIE))],
        [("api.test", A(f"127.0.0.{number}")) for number in range(2, 26)],
    ],
    ids=["plain", "mapped", "alias", "many"],
)
def test_no_answer_leads_past_the_address_check(lab, upstream, healthy, answers):
    decoy = lab.upstream("decoy.test", address=LIE, port=upstream.port)
    proxy = lab.proxy(upstream.rule(addresses=["127.0.0.1/32"]), healthy.rule())
    lab.dns.tamper = changed(*answers)
    assert proxy.fetch(upstream).outcome == "address_not_allowed"
    assert conclude(proxy, healthy, 1)[0]["reason"] == "address_not_allowed"
    assert decoy.connections == []


def test_a_dead_resolver_is_passed_over(lab, upstream, healthy):
    with bound_socket() as dead:
        resolvers = ["%s:%d" % dead.getsockname(), lab.dns.address]
        proxy = lab.proxy(upstream.rule(), healthy.rule(), upstream={"resolvers": resolvers})
        assert proxy.fetch(upstream).status == 200
    conclude(proxy, healthy, 1)


def test_a_slow_lookup_is_shared_outlasts_its_first_client_and_holds_up_no_other(lab, upstream, healthy):
    release = threading.Event()
    lab.callback(release.set)
    lab.dns.tamper = lambda reply: release.wait() and [reply.pack()]
    proxy = lab.proxy(upstream.rule(), healthy.rule(), server={"workers": 1})
    client = StreamClient(lab, proxy, upstream)
    first, *others = [client.send() for _ in range(10)]
    wait_for(lambda: lab.dns.queries, "the lookup")
    first.abort()
    proxy.audit.one(reason="client_closed")
    assert proxy.fetch(healthy).status == 200
    release.set()
    assert [stream.read_response().status for stream in others] == [200] * 9
    conclude(proxy, healthy, 11)


@pytest.mark.usefixtures("many_descriptors")
def test_one_tools_unanswered_lookups_leave_room_for_anothers(lab, healthy):
    lab.dns.tamper = FAILURES["silence"]
    named = lab.upstream("localhost", tls=False)  # From the hosts file, since the flood may drown the stub.
    greedy = {"match": {"source": LIE}, "allow": "*.slow.test"}
    tools = {"greedy": greedy, "default": {"allow": [named.rule(), healthy.rule()]}}
    proxy = cap_memory(lab.proxy(tools=tools, server={"workers": 1}), 128 * MIB)
    clients = [proxy.absolute(Site(f"n{number}.slow.test", 80, tls=False), source=LIE) for number in range(1024 + 1)]
    for client in clients:
        client.begin()
    wait_for(lambda: proxy.audit.find(tool="greedy", reason="overloaded"), "the greedy tool to be refused")
    assert proxy.fetch(named).status == 200
    conclude(proxy, healthy, len(clients) + 1)
