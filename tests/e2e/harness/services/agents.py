"""The real agent CLIs from npm, and model APIs that have them run one shell command."""

import json
import shutil

from harness.protocols.wire import response
from harness.runner import own
from harness.support import ROOT

PACKAGES = ROOT / "tests/e2e/node_modules"


def install(runner, pattern):
    """Copies a package's folder to where the runner's user can reach it."""
    (source,) = PACKAGES.glob(pattern)
    return own(shutil.copytree(source, runner.write("~/.local/share/agents/note", "").parent / source.name))


def events(*items):
    body = "".join(f"event: {item['type']}\ndata: {json.dumps(item)}\n\n" for item in items)
    return response(body.encode(), headers={"Content-Type": "text/event-stream"})


class ScriptedModel:
    """Asks for `command` to be run, and keeps what the agent reports of it in `outputs`."""

    def __init__(self, site, command):
        self.site, self.command, self.outputs = site, command, []
        site.reply(lambda asked: self.answer(json.loads(asked.body)) if asked.method == "POST" else response(b"{}"))


class Messages(ScriptedModel):
    def answer(self, call):
        blocks = [block for turn in call.get("messages", []) for block in turn["content"] if isinstance(block, dict)]
        results = [json.dumps(block["content"]) for block in blocks if block["type"] == "tool_result"]
        self.outputs += results
        is_done = results or not any(tool["name"] == "Bash" for tool in call.get("tools", []))
        if is_done:
            block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": "Done."}
        else:
            block = {"type": "tool_use", "id": "toolu_1", "name": "Bash", "input": {}}
            delta = {"type": "input_json_delta", "partial_json": json.dumps({"command": self.command})}
        usage = {"input_tokens": 1, "output_tokens": 1}
        message = {"id": "msg_1", "type": "message", "role": "assistant", "model": call.get("model"), "content": []}
        return events(
            {"type": "message_start", "message": message | {"usage": usage}},
            {"type": "content_block_start", "index": 0, "content_block": block},
            {"type": "content_block_delta", "index": 0, "delta": delta},
            {"type": "content_block_stop", "index": 0},
            {"type": "message_delta", "delta": {"stop_reason": "end_turn" if is_done else "tool_use"}, "usage": usage},
            {"type": "message_stop"},
        )


class Responses(ScriptedModel):
    def answer(self, call):
        results = [json.dumps(item["output"]) for item in call["input"] if item.get("type") == "function_call_output"]
        self.outputs += results
        if results:
            item = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Done."}]}
        else:
            arguments = json.dumps({"cmd": self.command})
            item = {"type": "function_call", "call_id": "call_1", "name": "exec_command", "arguments": arguments}
        return events(
            {"type": "response.created", "response": {"id": "resp_1"}},
            {"type": "response.output_item.done", "item": item},
            {"type": "response.completed", "response": {"id": "resp_1"}},
        )
