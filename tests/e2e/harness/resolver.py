"""A DNS server that answers from a table and records what it is asked."""

import socket
import threading

from dnslib import AAAA, QTYPE, RCODE, RR, A, DNSRecord


class StubResolver:
    def __init__(self, address="127.0.0.1", port=0):
        self.queries = []  # (name, "A" or "AAAA")
        self._answers = {}
        self.tamper = lambda reply: [reply.pack()]  # Gives the datagrams that are sent for a true reply.
        self._socket = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
        self._socket.bind((address, port))
        self.address = "%s:%d" % self._socket.getsockname()
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self._thread.start()

    def add(self, name, *addresses, ttl=300):
        self._answers[name] = (RCODE.NOERROR, addresses, ttl)

    def fail(self, name):
        self._answers[name] = (RCODE.SERVFAIL, (), 0)

    def lookups(self, name):
        return self.queries.count((name, "A"))

    def close(self):
        self._socket.sendto(b"", self._socket.getsockname())
        self._thread.join()
        self._socket.close()

    def _serve(self):
        while (datagram := self._socket.recvfrom(4096))[0]:
            for reply in self.tamper(self._reply(DNSRecord.parse(datagram[0]))):
                self._socket.sendto(reply, datagram[1])

    def _reply(self, query):
        name = str(query.q.qname).lower().rstrip(".")
        self.queries.append((name, QTYPE[query.q.qtype]))
        reply = query.reply()
        reply.header.rcode, addresses, ttl = self._answers.get(name, (RCODE.NXDOMAIN, (), 0))
        for address in addresses:
            kind, data = (QTYPE.AAAA, AAAA) if ":" in address else (QTYPE.A, A)
            if kind == query.q.qtype:
                reply.add_answer(RR(query.q.qname, kind, rdata=data(address), ttl=ttl))
        return reply
