"""`graphql` rules: queries pass, and only the listed mutations."""

import collections
import gzip
import hashlib
import json
import zlib
from urllib.parse import urlencode

import pytest
from harness.protocols.graphql_documents import Documents
from harness.support import MIB, ROOT, masked

JSON = {"Content-Type": "application/json"}
REFUSED = "operation_not_allowed"
QUERY = "{ viewer { login } }"
PERMITTED = "mutation Say { addComment(body: 1) { id } }"
FORBIDDEN = "mutation { deleteRepository(id: 1) { id } }"


@pytest.fixture
def proxy(lab, upstream):
    """The broad rule comes first, and must open nothing."""
    return lab.proxy(upstream.rule(), upstream.rule(name="api", paths=["/graphql"], graphql={"mutations": ["add*"]}))


def encoded(document, **others):
    return json.dumps({"query": document, **others}).encode()


def post(proxy, upstream, body, headers=None, path="/graphql"):
    return proxy.fetch(upstream, "POST", path, headers or JSON, body)


def test_graphql_js_agrees_on_generated_documents(lab, upstream, proxy):
    maker = Documents(1)
    documents = [maker.document() for _ in range(300)] + [maker.damaged() for _ in range(900)]
    judge = ROOT / "tests" / "e2e" / "peers" / "graphql_judge.mjs"
    verdicts = json.loads(lab.run("node", judge, input=json.dumps(documents)).stdout)
    assert all(verdicts[:300])

    # From several clients, since one with so many refusals would have them counted in one record.
    outcomes = []
    for start in range(0, len(documents), 100):
        client = proxy.open(upstream, source=f"127.0.1.{start // 100 + 1}")
        for document in documents[start:start + 100]:
            outcomes.append(client.request("POST", "/graphql", JSON, encoded(document)).outcome)
        proxy.audit.wait(len(outcomes))
    records = proxy.audit.wait(len(documents))
    passed, kinds = [], collections.Counter()
    for document, verdict, outcome, record in zip(documents, verdicts, outcomes, records, strict=True):
        seen = record["operation"]
        if verdict is None:
            kind = "broken"
            assert seen == {"kind": "graphql"}, document
        else:
            assert {key: seen.get(key, []) for key in verdict} == verdict, (document, record)
            subscribes = any(each.startswith("subscription") for each in verdict["operations"])
            listed = all(each.startswith("add") or each == "__typename" for each in verdict["mutations"])
            kind = "permitted" if listed and not subscribes else "forbidden"
        assert outcome == (200 if kind == "permitted" else REFUSED), document
        kinds[kind] += 1
        passed += [document] if kind == "permitted" else []
    assert [request.json()["query"] for request in upstream.requests] == passed
    assert len(kinds) == 3 and min(kinds.values()) > 150, kinds


def test_what_is_permitted_goes_as_it_was_sent(proxy, upstream):
    stored = {"persistedQuery": {"version": 1, "sha256Hash": hashlib.sha256(QUERY.encode()).hexdigest()}}
    requests = [
        ("POST", "/graphql", JSON, encoded(PERMITTED, operationName="Say", variables={"a": 1})),
        ("POST", "/graphql?api-version=2", {"Content-Type": "Application/JSON; charset=UTF-8"}, encoded(QUERY)),
        ("POST", "/graphql", JSON, b"[%s,%s]" % (encoded(QUERY), encoded(PERMITTED))),
        ("POST", "/graphql", JSON, encoded(QUERY, extensions=stored)),
        ("POST", "/graphql", JSON | {"Content-Encoding": "gzip"}, gzip.compress(encoded(PERMITTED))),
        ("POST", "/graphql", {"Content-Type": "application/graphql"}, PERMITTED.encode()),
        ("GET", "/graphql?" + urlencode({"query": QUERY, "extensions": json.dumps(stored)}), {}, None),
        ("OPTIONS", "/graphql", {}, None),
        ("POST", "/elsewhere", JSON, encoded(FORBIDDEN)),
    ]
    for request in requests:
        assert proxy.fetch(upstream, *request).outcome == 200, request
    assert [(each.target, each.body) for each in upstream.requests] == [(r[1], r[3] or b"") for r in requests]


def test_whatever_could_run_something_else_is_refused(proxy, upstream):
    query, forbidden = urlencode({"query": QUERY}), urlencode({"query": FORBIDDEN})
    stored = {"persistedQuery": {"version": 1, "sha256Hash": "0" * 64}}
    bodies = {
        "'deleteRepository' is not in `graphql.mutations`": b"[%s,%s]" % (encoded(QUERY), encoded(FORBIDDEN)),
        "rule api refuses": encoded("query A { a } " + FORBIDDEN, operationName="A"),
        "subscription": encoded("subscription { events }"),
        "'query' is repeated": b'{"query":"{a}","query":"mutation{x}"}',
        "only in case": encoded(QUERY, Query=FORBIDDEN),
        "no `query`": json.dumps({"extensions": stored}).encode(),
        "persisted query other than": encoded(QUERY, extensions=stored),
        "'documentId'": encoded(QUERY, documentId="1"),
        "not JSON": encoded(QUERY) + encoded(FORBIDDEN),
        "from 1 to": b"[]",
    }
    cases = [(said, "POST", "/graphql", JSON, body) for said, body in bodies.items()] + [
        ("deleteRepository", "POST", "/GraphQL/", JSON, encoded(FORBIDDEN)),
        ("is not in", "POST", "/graphql", JSON | {"Content-Encoding": "gzip"}, gzip.compress(encoded(FORBIDDEN))),
        ("other than gzip", "POST", "/graphql", JSON | {"Content-Encoding": "deflate"}, zlib.compress(encoded(QUERY))),
        ("another GraphQL document", "POST", f"/graphql?{forbidden}", JSON, encoded(QUERY)),
        ("neither", "POST", "/graphql", {"Content-Type": "application/x-www-form-urlencoded"}, query.encode()),
        ("neither", "POST", "/graphql", {}, encoded(QUERY)),
        ("parameter other", "POST", "/graphql", {"Content-Type": "multipart/form-data; boundary=a"}, encoded(QUERY)),
        ("parameter other", "POST", "/graphql", {"Content-Type": "application/json; charset=utf-7"}, encoded(QUERY)),
        ("repeated", "POST", "/graphql", JSON | {"content-type": "text/plain"}, encoded(QUERY)),
        ("no PUT", "PUT", "/graphql", JSON, encoded(QUERY)),
        ("sent by POST", "GET", "/graphql?" + urlencode({"query": PERMITTED}), {}, None),
        ("repeated", "GET", f"/graphql?{query}&{forbidden}", {}, None),
        ("only a POST", "GET", f"/graphql?{query}", JSON, encoded(FORBIDDEN)),
        ("no `query`", "GET", "/graphql?" + urlencode({"extensions": json.dumps(stored)}), {}, None),
    ]
    for said, *request in cases:
        answer = proxy.fetch(upstream, *request)
        assert (answer.status, answer.outcome) == (403, REFUSED) and said.encode() in answer.body, (request, answer)
    assert upstream.connections == []


def test_a_hash_alone_is_refused_in_the_words_that_make_a_client_send_the_text(proxy, upstream):
    stored = {"persistedQuery": {"version": 1, "sha256Hash": hashlib.sha256(QUERY.encode()).hexdigest()}}
    errors = [{"message": "PersistedQueryNotSupported", "extensions": {"code": "PERSISTED_QUERY_NOT_SUPPORTED"}}]
    for answer in [
        post(proxy, upstream, json.dumps({"extensions": stored}).encode()),
        post(proxy, upstream, encoded("", extensions=stored)),
        proxy.fetch(upstream, "GET", "/graphql?" + urlencode({"extensions": json.dumps(stored)})),
    ]:
        assert (answer.status, answer.header("Content-Type")) == (403, "application/json")
        assert answer.json()["error"]["type"] == REFUSED
        assert answer.json()["errors"] == errors
    accept = JSON | {"Accept": "application/graphql-response+json,application/json;q=0.9"}
    strict = post(proxy, upstream, json.dumps({"extensions": stored}).encode(), accept).json()
    assert strict.pop("extensions")["error"]["type"] == REFUSED and strict == {"errors": errors}
    assert list(post(proxy, upstream, encoded(FORBIDDEN, extensions=stored)).json()) == ["error"]
    assert upstream.connections == []


def test_a_true_hash_lets_no_other_name_for_a_document_pass(proxy, upstream):
    true = {"version": 1, "sha256Hash": hashlib.sha256(QUERY.encode()).hexdigest()}
    for extensions in [
        {"persistedQuery": true | {"md5Hash": "0" * 32}},
        {"persistedQuery": true, "operationId": "app/1"},
        {"persistedQuery": true, "persisted2": true},
    ]:
        assert b"persisted query other than" in post(proxy, upstream, encoded(QUERY, extensions=extensions)).body
    harmless = {"persistedQuery": None, "clientLibrary": {"name": "a"}, "traceId": "1"}
    assert post(proxy, upstream, encoded(QUERY, extensions=harmless)).outcome == 200


def test_a_body_over_the_limit_is_refused(proxy, upstream):
    bomb = gzip.compress(encoded(QUERY + " " * 8 * MIB))
    assert post(proxy, upstream, bomb, JSON | {"Content-Encoding": "gzip"}).outcome == "too_large"
    assert post(proxy, upstream, encoded(QUERY + " " * 7 * MIB)).outcome == 200


def test_every_rule_in_scope_must_permit_a_mutation(lab, upstream):
    proxy = lab.proxy(
        upstream.rule(graphql={"mutations": "*"}),
        upstream.rule(name="reader", methods=["GET"], paths=["/read"], graphql={}),
    )
    assert post(proxy, upstream, encoded(FORBIDDEN)).outcome == 200
    assert b"rule reader refuses" in post(proxy, upstream, encoded(FORBIDDEN), path="/read").body


def test_a_record_is_masked_and_bounded(lab, upstream):
    name = lab.secret.replace("-", "_")
    redaction = {"requests": "log", "values": [{"env": "NAME"}]}
    proxy = lab.proxy(upstream.rule(graphql={}), redaction=redaction, env={"NAME": name})
    fields = " ".join(f"z{number}" for number in range(1000))
    answer = post(proxy, upstream, encoded(f"mutation {'N' * 5000} {{ {name} {fields} }}"))
    record = proxy.audit.one(decision="deny", reason=REFUSED)
    assert record["operation"]["mutations"][0] == masked(name)
    assert name not in f"{record} {answer}" and len(json.dumps(record)) < 2500
