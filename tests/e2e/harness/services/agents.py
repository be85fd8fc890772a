"""The real agent CLIs from npm, and model APIs that lead them through a script."""

import json
import os
import shutil
from collections import namedtuple

import zstandard

from harness.protocols.wire import response
from harness.runner import own
from harness.support import ROOT

PACKAGES = ROOT / "tests/e2e/node_modules"
INPUT_TOKENS, CACHE_READ_TOKENS, CACHE_WRITE_TOKENS, OUTPUT_TOKENS = 100, 40, 10, 20  # In each answer.

Call = namedtuple("Call", "name arguments")  # The arguments are a mapping, or text for a tool that takes free text.


def install(runner, pattern):
    """Puts a package's folder where the runner's user can reach it."""

    def link_or_copy(source, target):
        try:
            os.link(source, target)
        except OSError:
            shutil.copy2(source, target)

    (source,) = PACKAGES.glob(pattern)
    target = runner.write("~/.local/share/agents/note", "").parent / source.name
    return own(shutil.copytree(source, target, copy_function=link_or_copy))


def claude_command(runner):
    return install(runner, "@anthropic-ai/claude-code-linux-*[0-9]") / "claude"


def codex_command(runner):
    (program,) = install(runner, "@openai/codex-linux-*").glob("vendor/*/*/codex")
    return program


def gemini_command(runner):
    link = runner.write("~/.local/bin/note", "").parent / "gemini"
    link.symlink_to(install(runner, "@google/gemini-cli") / "bundle/gemini.js")
    return link


def json_response(value, status="200 OK"):
    return response(json.dumps(value).encode(), status, {"Content-Type": "application/json"})


def event_stream(text):
    return response(text.encode(), headers={"Content-Type": "text/event-stream"})


def events(*items):
    return event_stream("".join(f"event: {item['type']}\ndata: {json.dumps(item)}\n\n" for item in items))


def pieces(text, size=7):
    return [text[start:][:size] for start in range(0, len(text), size)]


def body_of(request):
    if request.header("Content-Encoding") != "zstd":
        return request.json()
    return json.loads(zstandard.ZstdDecompressor().decompressobj().decompress(request.body))  # Codex gives no size.


class ScriptedModel:
    """Asks for one tool call in each turn, and then says "Done.". A step is a shell command, a Call, or a function that
    makes one from `outputs`: what the agent has reported of the calls so far. `calls` has each request's body."""

    def __init__(self, site, *steps):
        self.site, self.steps, self.outputs, self.calls = site, steps, [], []
        site.reply(self.reply)

    def reply(self, request):
        if request.method != "POST":
            return json_response({})
        call = body_of(request)
        self.calls.append(call)
        return self.answer(request, call)

    def next_step(self, tools, results):
        """None when it is time to talk. An agent's side questions, such as for a title, come without its tools."""
        if self.shell("").name not in tools:
            return None
        self.outputs = [json.dumps(result) for result in results]
        if len(results) >= len(self.steps):
            return None
        step = self.steps[len(results)]
        step = step(self.outputs) if callable(step) else step
        return self.shell(step) if isinstance(step, str) else step


class Messages(ScriptedModel):
    @staticmethod
    def shell(command):
        return Call("Bash", {"command": command})

    def answer(self, request, call):
        if "/count_tokens" in request.target:
            return json_response({"input_tokens": INPUT_TOKENS})
        blocks = [block for turn in call["messages"] for block in turn["content"] if isinstance(block, dict)]
        results = [block["content"] for block in blocks if block["type"] == "tool_result"]
        if step := self.next_step([tool.get("name") for tool in call.get("tools", [])], results):
            block = {"type": "tool_use", "id": f"toolu_{len(results)}", "name": step.name, "input": step.arguments}
            start = block | {"input": {}}
            deltas = [{"type": "input_json_delta", "partial_json": text} for text in pieces(json.dumps(step.arguments))]
        else:
            block, start = {"type": "text", "text": "Done."}, {"type": "text", "text": ""}
            deltas = [{"type": "text_delta", "text": block["text"]}]
        usage = {
            "input_tokens": INPUT_TOKENS,
            "cache_read_input_tokens": CACHE_READ_TOKENS,
            "cache_creation_input_tokens": CACHE_WRITE_TOKENS,
            "output_tokens": OUTPUT_TOKENS,
        }
        end = {"stop_reason": "tool_use" if step else "end_turn", "stop_sequence": None}
        message = {"id": f"msg_{len(self.calls)}", "type": "message", "role": "assistant", "model": call["model"]}
        if not call.get("stream"):
            return json_response(message | end | {"content": [block], "usage": usage})
        message |= {"content": [], "stop_reason": None, "stop_sequence": None, "usage": usage | {"output_tokens": 1}}
        return events(
            {"type": "message_start", "message": message},
            {"type": "content_block_start", "index": 0, "content_block": start},
            {"type": "ping"},
            *({"type": "content_block_delta", "index": 0, "delta": delta} for delta in deltas),
            {"type": "content_block_stop", "index": 0},
            {"type": "message_delta", "delta": end, "usage": {"output_tokens": OUTPUT_TOKENS}},
            {"type": "message_stop"},
        )


class Responses(ScriptedModel):
    """Over HTTP only: it turns a WebSocket down, as the API may."""

    @staticmethod
    def shell(command):
        return Call("exec_command", {"cmd": command})

    def reply(self, request):
        if request.header("Upgrade"):
            return response(b"", "426 Upgrade Required")
        return json_response({"models": []}) if request.method == "GET" else super().reply(request)

    def answer(self, request, call):
        results = [item["output"] for item in call["input"] if item.get("type", "").endswith("_call_output")]
        step = self.next_step([tool.get("name") for tool in call.get("tools", [])], results)
        item, start, middle = self._call(step, len(results)) if step else self._message("Done.")
        usage = {
            "input_tokens": INPUT_TOKENS + CACHE_READ_TOKENS,
            "input_tokens_details": {"cached_tokens": CACHE_READ_TOKENS},
            "output_tokens": OUTPUT_TOKENS,
            "output_tokens_details": {"reasoning_tokens": 0},
            "total_tokens": INPUT_TOKENS + CACHE_READ_TOKENS + OUTPUT_TOKENS,
        }
        begun = {"id": f"resp_{len(self.calls)}", "object": "response", "model": call["model"]}
        ended = begun | {"status": "completed", "output": [item], "usage": usage}
        if not call.get("stream"):
            return json_response(ended)
        stream = [
            {"type": "response.created", "response": begun | {"status": "in_progress", "output": [], "usage": None}},
            {"type": "response.output_item.added", "output_index": 0, "item": start | {"status": "in_progress"}},
            *(event | {"item_id": item["id"], "output_index": 0} for event in middle),
            {"type": "response.output_item.done", "output_index": 0, "item": item},
            {"type": "response.completed", "response": ended},
        ]
        return events(*(event | {"sequence_number": number} for number, event in enumerate(stream)))

    @staticmethod
    def _call(step, number):
        if isinstance(step.arguments, str):
            kind, member, text = "custom_tool_call", "input", step.arguments
        else:
            kind, member, text = "function_call", "arguments", json.dumps(step.arguments)
        item = {"type": kind, "id": f"fc_{number}", "call_id": f"call_{number}", "name": step.name}
        middle = [{"type": f"response.{kind}_{member}.delta", "delta": piece} for piece in pieces(text)]
        middle.append({"type": f"response.{kind}_{member}.done", member: text})
        return item | {member: text, "status": "completed"}, item | {member: ""}, middle

    @staticmethod
    def _message(text):
        item = {"type": "message", "id": "msg_1", "role": "assistant"}
        part = {"type": "output_text", "text": text, "annotations": []}
        middle = [
            {"type": "response.content_part.added", "content_index": 0, "part": part | {"text": ""}},
            {"type": "response.output_text.delta", "content_index": 0, "delta": text},
            {"type": "response.output_text.done", "content_index": 0, "text": text},
            {"type": "response.content_part.done", "content_index": 0, "part": part},
        ]
        return item | {"content": [part], "status": "completed"}, item | {"content": []}, middle


class Gemini(ScriptedModel):
    """Also as Code Assist speaks it, with the call in `request` and each answer in `response`."""

    @staticmethod
    def shell(command):
        return Call("run_shell_command", {"command": command})

    def answer(self, request, call):
        if ":countTokens" in request.target:
            return json_response({"totalTokens": INPUT_TOKENS})
        inner = call.get("request", call)
        parts = [part for turn in inner["contents"] for part in turn["parts"]]
        results = [part["functionResponse"]["response"] for part in parts if "functionResponse" in part]
        tools = [each["name"] for tool in inner.get("tools", []) for each in tool.get("functionDeclarations", [])]
        step = self.next_step(tools, results)
        part = {"functionCall": {"name": step.name, "args": step.arguments}} if step else {"text": "Done."}
        answer = {
            "candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP", "index": 0}],
            "usageMetadata": {
                "promptTokenCount": INPUT_TOKENS + CACHE_READ_TOKENS,
                "cachedContentTokenCount": CACHE_READ_TOKENS,
                "candidatesTokenCount": OUTPUT_TOKENS,
                "totalTokenCount": INPUT_TOKENS + CACHE_READ_TOKENS + OUTPUT_TOKENS,
            },
            "modelVersion": call.get("model") or request.target.partition(":")[0].rpartition("/")[2],
            "responseId": f"answer-{len(self.calls)}",
        }
        answer = answer if inner is call else {"response": answer}
        is_streamed = ":streamGenerateContent" in request.target
        return event_stream(f"data: {json.dumps(answer)}\r\n\r\n") if is_streamed else json_response(answer)
