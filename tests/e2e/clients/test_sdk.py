"""Anthropic's own SDK streams from a mock, with the key in the proxy alone."""

import json
import queue
import subprocess

import pytest
from harness.protocols.versions import H2, VERSIONS, StreamUpstream
from harness.support import ROOT, program

E2E = ROOT / "tests" / "e2e"
WORDS = ["Hello", "from", "the", "mock"]


def event(kind, **fields):
    return f"event: {kind}\ndata: {json.dumps({'type': kind, **fields})}\n\n".encode()


@pytest.fixture
def upstream(lab):
    return StreamUpstream(lab, H2)


def start(lab, upstream, version, path):
    assert (E2E / "node_modules").is_dir(), "the SDK is missing; scripts/test installs it"
    proxy = lab.proxy(
        upstream.rule(methods=["POST"], paths=[path], credential="key"),
        credentials={"key": {"source": {"env": "ANTHROPIC_API_KEY"}, "inject": {"header": "x-api-key"}}},
        env={"ANTHROPIC_API_KEY": lab.secret},
    )
    sandbox = proxy.sandbox_environment(lab.env)
    assert lab.secret not in str(sandbox)
    command = [program("node"), "--no-warnings", E2E / "peers" / "anthropic_client.mjs", upstream.url(""), version]
    sdk = lab.enter_context(subprocess.Popen(command, env=sandbox, stdout=subprocess.PIPE, text=True))
    lab.callback(sdk.kill)
    return proxy, sdk.stdout


@pytest.mark.parametrize("version", VERSIONS)
def test_each_word_arrives_before_the_next_is_sent(lab, upstream, version):
    words = queue.Queue()

    def script(stream, request):
        stream.read_body(request)
        stream.respond(200, {"content-type": "text/event-stream"})
        stream.send(event("message_start", message={"role": "assistant", "content": [], "usage": {}}))
        stream.send(event("content_block_start", index=0, content_block={"type": "text", "text": ""}))
        for word in iter(words.get, None):
            stream.send(event("content_block_delta", index=0, delta={"type": "text_delta", "text": word}))
        stream.send(event("content_block_stop", index=0))
        stream.send(event("message_delta", delta={"stop_reason": "end_turn"}, usage={"output_tokens": len(WORDS)}))
        stream.send(event("message_stop"))
        stream.end()

    upstream.script = script
    proxy, output = start(lab, upstream, version, "/v1/messages")
    for word in WORDS:
        words.put(word)
        assert output.readline() == f"{word}\n"
    words.put(None)
    assert output.read() == "end_turn\n"
    assert (upstream.only_request.header("x-api-key"), upstream.only_request.json()["stream"]) == (lab.secret, True)
    proxy.audit.one(protocol=version, status=200, credential="key")


@pytest.mark.parametrize("version", VERSIONS)
def test_a_refusal_is_readable_and_not_retried(lab, upstream, version):
    proxy, output = start(lab, upstream, version, "/v1/models")
    error = output.read()
    assert error.startswith("PermissionDeniedError") and "path_not_allowed" in error
    proxy.audit.one(protocol=version, status=403)
