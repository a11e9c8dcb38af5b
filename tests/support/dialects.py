"""The providers' wire formats, as far as the agents need them.

`turns` gives a request's conversation as the text of each user message, and None for each reply.
"""

import json
import uuid

from support.scripted_model import INPUT_TOKENS, OUTPUT_TOKENS


def new_id(prefix):
    return f"{prefix}_{uuid.uuid4().hex[:24]}"


def text_of(content):
    if isinstance(content, str):
        return content
    return "\n".join(part.get("text", "") for part in content or [])


class Anthropic:
    history = "messages"

    def is_side_request(self, body):
        return not body.get("tools")

    def turns(self, body):
        return [
            text_of(message["content"]) if message["role"] == "user" else None
            for message in body["messages"]
            if message["role"] in ("user", "assistant")
        ]

    def events(self, body, reply):
        usage = {"input_tokens": INPUT_TOKENS, "output_tokens": 1}
        message = {"id": new_id("msg"), "type": "message", "role": "assistant", "content": []}
        yield {
            "type": "message_start",
            "message": message | {"model": body["model"], "stop_reason": None, "usage": usage},
        }
        for index, block in enumerate(reply):
            opening, *deltas = self._split(block)
            yield {"type": "content_block_start", "index": index, "content_block": opening}
            for delta in deltas:
                yield {"type": "content_block_delta", "index": index, "delta": delta}
            yield {"type": "content_block_stop", "index": index}
        reason = "tool_use" if any("tool" in block for block in reply) else "end_turn"
        yield {
            "type": "message_delta",
            "usage": {"output_tokens": OUTPUT_TOKENS},
            "delta": {"stop_reason": reason, "stop_sequence": None},
        }
        yield {"type": "message_stop"}

    def _split(self, block):
        if "tool" in block:
            yield {"type": "tool_use", "id": new_id("toolu"), "name": block["tool"], "input": {}}
            yield {"type": "input_json_delta", "partial_json": json.dumps(block["input"])}
        elif "thinking" in block:
            yield {"type": "thinking", "thinking": "", "signature": ""}
            yield {"type": "thinking_delta", "thinking": block["thinking"]}
            yield {"type": "signature_delta", "signature": "bW9jaw=="}
        else:
            yield {"type": "text", "text": ""}
            yield {"type": "text_delta", "text": block["text"]}
