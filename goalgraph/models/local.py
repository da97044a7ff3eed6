"""A small open model in this process, for trying goalgraph with no key and no server."""

import json
import re
import threading
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from itertools import takewhile
from typing import Any

import torch
from langchain_core.messages import AIMessage, ToolCall
from transformers import AutoModelForCausalLM, AutoTokenizer, DynamicCache

from goalgraph.models.faults import Fault
from goalgraph.models.messages import CUT_OFF
from goalgraph.models.provider import Reply, Request
from goalgraph.prompts import render
from goalgraph.rules.errors import Refused
from goalgraph.rules.text import one_line
from goalgraph.store.ledger import Receipt

DEFAULT_NAME = "HuggingFaceTB/SmolLM2-1.7B-Instruct"

_LONGEST_REPLY = 300
"""A processor writes a few tokens a second."""


class LocalModel:
    """A model from Hugging Face, run by Transformers."""

    host = "local"
    max_reply: int | None = None
    caps_replies, has_list_price = True, False
    takes_pictures = False

    def __init__(self, name: str) -> None:
        self.name = name
        try:
            self._tokenizer: Any = AutoTokenizer.from_pretrained(name)
            self._model: Any = AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32, use_safetensors=True)
        except (OSError, ValueError) as failure:
            raise Refused(f"Cannot load {name} from Hugging Face: {one_line(str(failure), 300)}") from None
        self.window: int | None = self._model.config.max_position_embeddings
        self._in_use = threading.Lock()
        self._cache: Any = DynamicCache()
        self._cached_tokens: list[int] = []

    def send(self, request: Request) -> Reply:
        with self._in_use:
            if request.connection.is_abandoned:
                raise Fault("fatal", "the request was abandoned")
            prompt = self._tokenizer.apply_chat_template(
                list(_plain_turns(request)), add_generation_prompt=True, return_dict=True, return_tensors="pt"
            )
            size, longest = prompt["input_ids"].shape[1], min(request.max_reply or _LONGEST_REPLY, _LONGEST_REPLY)
            stops = [lambda *_, **__: request.connection.is_abandoned]
            self._keep_cache_for(prompt["input_ids"][0].tolist())
            [tokens] = self._model.generate(
                **prompt, cache=self._cache, max_new_tokens=longest, do_sample=False, stopping_criteria=stops
            )
            self._cached_tokens = tokens[:-1].tolist()
            text = self._tokenizer.decode(tokens[size:], skip_special_tokens=True)
        calls, written = _calls_in(text), len(tokens) - size
        message = AIMessage(
            "" if calls else text, tool_calls=calls, response_metadata=CUT_OFF if written >= longest else {}
        )
        request.note_progress(message.text)
        return Reply(message, Receipt(input_tokens=size, output_tokens=written))

    def _keep_cache_for(self, prompt: list[int]) -> None:
        """Reading the prompt is most of a step's time, and most of it was read for the step before."""
        pairs = zip(self._cached_tokens, prompt[:-1], strict=False)
        shared = sum(1 for _ in takewhile(lambda pair: pair[0] == pair[1], pairs))
        if surplus := self._cache.get_seq_length() - shared:
            self._cache.crop(-surplus)
        self._cached_tokens = prompt[:shared]


@cache
def local_model(name: str) -> LocalModel:
    return LocalModel(name or DEFAULT_NAME)


def _plain_turns(request: Request) -> Iterator[dict[str, str]]:
    """A small model's chat template knows no tools, so calls and results are written out as text."""
    for message in request.messages:
        if message.type == "system":
            tools = [json.dumps(tool["function"]) for tool in request.tools]
            yield {"role": "system", "content": render("local_tools", system=message.text, tools=tools)}
        elif isinstance(message, AIMessage):
            calls = json.dumps([{"name": call["name"], "arguments": call["args"]} for call in message.tool_calls])
            yield {
                "role": "assistant",
                "content": f"<tool_call>{calls}</tool_call>" if message.tool_calls else message.text,
            }
        else:
            yield {
                "role": "user",
                "content": render("local_result", text=message.text) if message.type == "tool" else message.text,
            }


def _calls_in(text: str) -> list[ToolCall]:
    if start := re.search(r"<tool_call>\s*", text):
        with suppress(ValueError, LookupError, TypeError):
            found, _ = json.JSONDecoder().raw_decode(text, start.end())
            calls = found if isinstance(found, list) else [found]
            return [ToolCall(id="", name=str(call["name"]), args=dict(call["arguments"])) for call in calls]
    return []
