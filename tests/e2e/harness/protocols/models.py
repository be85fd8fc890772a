"""Calls and replies in the forms of the four model APIs."""

import json

from harness.protocols.wire import response

JSON = {"Content-Type": "application/json"}
EVENTS = {"Content-Type": "text/event-stream"}
USAGE = {"input_tokens": 70, "output_tokens": 20, "cache_read_tokens": 30}


def event_stream(events):
    def written(event):
        name = f"event: {event['type']}\n" if "type" in event else ""
        return f"{name}data: {event if event == '[DONE]' else json.dumps(event)}\n\n"

    return "".join(map(written, events))


def events_in(body):
    data = (line.removeprefix("data: ") for line in body.decode().splitlines() if line.startswith("data: "))
    return [json.loads(each) for each in data if each != "[DONE]"]


class Api:
    """Every reply reports USAGE."""

    def call(self, text, **members):
        return {"model": "m-1", "messages": [{"role": "user", "content": text}], **members}

    def streamed(self, pieces):
        return response(event_stream(self.events(pieces)).encode(), headers=EVENTS)

    def at_once(self, text):
        return response(json.dumps(self.whole(text)).encode(), headers=JSON)


class Messages(Api):
    path = "/v1/messages"
    usage = {"input_tokens": 70, "cache_read_input_tokens": 30, "output_tokens": 20}

    def whole(self, text):
        return {"type": "message", "model": "m-1", "content": [{"type": "text", "text": text}], "usage": self.usage}

    def events(self, pieces):
        deltas = [{"type": "input_json_delta", "partial_json": piece} for piece in pieces]
        return [
            {"type": "message_start", "message": {"model": "m-1", "usage": self.usage | {"output_tokens": 1}}},
            *({"type": "content_block_delta", "index": 0, "delta": delta} for delta in deltas),
            {"type": "content_block_stop", "index": 0},
            {"type": "message_delta", "delta": {"stop_reason": "tool_use"}, "usage": {"output_tokens": 20}},
            {"type": "message_stop"},
        ]

    def text_of(self, event):
        return event.get("delta", {}).get("partial_json", "")


class Responses(Api):
    path = "/v1/responses"
    usage = {"input_tokens": 100, "input_tokens_details": {"cached_tokens": 30}, "output_tokens": 20}

    def call(self, text, **members):
        return {"model": "m-1", "input": [{"role": "user", "content": text}], **members}

    def whole(self, text):
        return {"model": "m-1", "output": [{"type": "function_call", "arguments": text}], "usage": self.usage}

    def events(self, pieces):
        kind = "response.function_call_arguments"
        return [
            {"type": "response.created", "response": {"model": "m-1", "usage": None}},
            *({"type": f"{kind}.delta", "output_index": 0, "delta": piece} for piece in pieces),
            {"type": f"{kind}.done", "output_index": 0, "arguments": "".join(pieces)},
            {"type": "response.completed", "response": self.whole("".join(pieces))},
        ]

    def text_of(self, event):
        return event.get("delta", "")


class Chat(Api):
    path = "/v1/chat/completions"
    usage = {"prompt_tokens": 100, "prompt_tokens_details": {"cached_tokens": 30}, "completion_tokens": 20}

    def whole(self, text):
        return {"model": "m-1", "choices": [{"index": 0, "message": {"content": text}}], "usage": self.usage}

    def events(self, pieces):
        deltas = [{"tool_calls": [{"index": 0, "function": {"arguments": piece}}]} for piece in pieces]
        return [
            *({"model": "m-1", "choices": [{"index": 0, "delta": delta, "finish_reason": None}]} for delta in deltas),
            {"model": "m-1", "choices": [{"index": 0, "delta": {}, "finish_reason": "tool_calls"}]},
            {"model": "m-1", "choices": [], "usage": self.usage},
            "[DONE]",
        ]

    def text_of(self, event):
        calls = [call for choice in event["choices"] for call in choice["delta"].get("tool_calls", [])]
        return "".join(call["function"]["arguments"] for call in calls)


class Gemini(Api):
    path = "/v1beta/models/m-1:streamGenerateContent?alt=sse"
    usage = {"promptTokenCount": 100, "cachedContentTokenCount": 30}
    usage |= {"candidatesTokenCount": 5, "thoughtsTokenCount": 15}

    def call(self, text, **members):
        return {"contents": [{"role": "user", "parts": [{"text": text}]}], **members}

    def whole(self, text):
        candidate = {"content": {"parts": [{"text": text}]}, "finishReason": "STOP"}
        return {"candidates": [candidate], "usageMetadata": self.usage, "modelVersion": "m-1"}

    def events(self, pieces):
        return [*({"candidates": [{"content": {"parts": [{"text": piece}]}}]} for piece in pieces), self.whole("")]

    def text_of(self, event):
        return event["candidates"][0]["content"]["parts"][0]["text"]


APIS = MESSAGES, RESPONSES, CHAT, GEMINI = Messages(), Responses(), Chat(), Gemini()


def post(proxy, site, api, call, headers=None, **options):
    client = proxy.open(site, **options)
    answer = client.request("POST", api.path, JSON | (headers or {}), json.dumps(call).encode())
    client.close()
    return answer
