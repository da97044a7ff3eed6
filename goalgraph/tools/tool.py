"""What a tool is, and the one way that a call to one is checked and run."""

import inspect
import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Any, Literal, NamedTuple, Protocol

from pydantic import BaseModel, ConfigDict, ValidationError, create_model

from goalgraph.halt import Halt
from goalgraph.models.content import Block
from goalgraph.models.messages import RECORD_PREFIX, Call
from goalgraph.models.provider import ToolSchema
from goalgraph.redaction import Redactor
from goalgraph.rules.errors import Refused
from goalgraph.rules.goal import Evidence, Goal
from goalgraph.rules.markers import refuse_new_markers
from goalgraph.rules.questions import Question
from goalgraph.rules.text import some
from goalgraph.rules.turn import Turn
from goalgraph.settings import Settings
from goalgraph.store.transcript import Transcript
from goalgraph.tools.event_loop import EventLoop
from goalgraph.tools.tracing import traced
from goalgraph.tracking.ignoring import FixedRules
from goalgraph.workspace.failures import failure_lines
from goalgraph.workspace.jobs import Jobs
from goalgraph.workspace.output import KEPT_BYTES, SHOWN_BYTES, Output
from goalgraph.workspace.shell import Shell

MAX_RESULT_CHARS = 20_000
READS_AT_ONCE = 10


EffectKind = Literal["reads", "plans", "sleeps", "reaches out", "writes a file", "runs a command", "unknown"]
"""What a call does to the world. Approvals, intents and crash recovery all go by this."""


class PlanState(Protocol):
    """The state that the worker's planning tools may change."""

    goal: Goal | None
    turn: Turn
    question: Question | None

    def set_goal(self, text: str) -> None: ...


@dataclass(frozen=True)
class ToolContext:
    """All that a call can reach. The judge's and the refiner's have no plan."""

    role: str
    root: str
    folder: Path
    settings: Settings
    halt: Halt
    shell: Shell
    jobs: Jobs
    transcript: Transcript
    redact: Redactor
    event_loop: EventLoop
    plan: PlanState | None = None
    diff_of: Callable[[str], str] | None = None
    """The goal's changes below a path. Only the judge has it."""
    ignore_rules: FixedRules | None = None
    """Those of the goal's start, for the judge and the refiner. The worker goes by the ignore files as they are."""
    window: int | None = None
    """Of the model that gets the result, in tokens."""
    record_id: str = ""
    call_id: str = ""
    answers: Sequence[Any] = ()
    """What the user has answered so far to the call's interrupts."""

    def output_file(self, record_id: str) -> Path:
        return self.folder / "output" / record_id.replace("/", "_")

    def head_and_tail(self, text: str) -> str:
        output = Output(self.output_file(self.record_id))
        output.write(self.redact(text).encode())
        output.close()
        return self.shown(output)

    def shown(self, output: Output) -> str:
        """What the model gets of an output, with the way to the rest of a long one."""
        if not output.is_cut:
            return output.text(self.redact).removesuffix("\n")
        self.redact.scrub(self.output_file(self.record_id))
        part = "its first 10 MB" if output.size > KEPT_BYTES else "all of it"
        note = f'[The output was long; read "{RECORD_PREFIX}{self.record_id}" to page {part}.]'
        whole = self.output_file(self.record_id).read_text(errors="replace")
        lines = failure_lines(whole, SHOWN_BYTES // 2, len(whole) - SHOWN_BYTES // 2)
        heading = ["[`grep` takes that path too. Lines in the part left out that may tell of a failure:]"]
        return "\n".join([output.text(self.redact), note, *(heading + lines if lines else [])])


class Result(NamedTuple):
    """What a call gives back."""

    text: str
    failed: bool = False
    looks: Sequence[Evidence] = ()
    """What a judge may cite after this call."""
    pictures: Sequence[Block] = ()
    artifact: Any = None
    text_is_evidence: bool = False
    """Whether its looks count for a judge that could not see its pictures."""
    is_redacted: bool = False
    """Set where secrets went before lines were numbered: under a key's heading, a number would pass for the key."""


@dataclass(frozen=True)
class Tool:
    """A function that a model can call, with its schema and its effect."""

    name: str
    description: str
    arguments: Callable[[], type[BaseModel]]
    function: Callable[..., Result | str]
    effect: EffectKind = "reads"
    own_schema: ToolSchema | None = None
    """Set on the user's tools."""

    @property
    def has_effects(self) -> bool:
        """Whether a call is recorded before it runs, and never run twice."""
        return self.effect in ("writes a file", "runs a command", "unknown")

    @property
    def is_harmless(self) -> bool:
        """Whether a call may run while an earlier one's effect is unknown."""
        return self.effect in ("reads", "plans", "sleeps")

    @cached_property
    def _model(self) -> type[BaseModel]:
        return self.arguments()

    @cached_property
    def schema(self) -> ToolSchema:
        if self.own_schema:
            return self.own_schema
        return {
            "type": "function",
            "function": {"name": self.name, "description": self.description, "parameters": _parameters(self._model)},
        }

    def parse(self, arguments: Mapping[str, Any]) -> BaseModel:
        """Raises Refused with how to fix the call."""
        try:
            return self._model.model_validate({name: it for name, it in arguments.items() if it is not None})
        except ValidationError as error:
            problems = [f"{'.'.join(map(str, it['loc']))}: {it['msg']}".lstrip(": ") for it in error.errors()]
            names = [name + "?" * (not it.is_required()) for name, it in self._model.model_fields.items()]
            raise Refused(f"{some(problems, 5)}. Call it as {self.name}({', '.join(names)}).") from None

    def run(self, context: ToolContext, call: Call) -> Result:
        context = replace(context, record_id=call.record_id, call_id=call.id)
        if self.own_schema:
            return self._run(context, call.arguments)  # LangChain traces its own tools
        return traced(call, context.role, lambda: self._run(context, call.arguments))

    def _run(self, context: ToolContext, arguments: Mapping[str, Any]) -> Result:
        try:
            if self.effect in ("runs a command", "unknown"):
                refuse_new_markers(json.dumps(arguments, ensure_ascii=False, default=str).replace('\\"', '"'))
            work = partial(self.function, context, **dict(self.parse(arguments)))
            # Nothing is lost by walking away from a read, and some cannot be stopped from inside.
            result = context.halt.run(work) if self.effect == "reads" else work()
        except (Refused, UnicodeError) as refusal:
            result = error(str(refusal))
        except (OSError, ValueError) as failure:
            result = error(getattr(failure, "strerror", None) or str(failure))
        result = Result(result) if isinstance(result, str) else result
        return result if result.is_redacted else result._replace(text=context.redact(result.text))


def tool(name: str = "", *, effect: EffectKind = "reads") -> Callable[[Callable[..., Result | str]], Tool]:
    def declare(function: Callable[..., Result | str]) -> Tool:
        def arguments() -> type[BaseModel]:
            parameters = list(inspect.signature(function).parameters.values())[1:]
            fields: dict[str, Any] = {
                it.name: (it.annotation, ... if it.default is it.empty else it.default) for it in parameters
            }
            config = ConfigDict(extra="forbid", coerce_numbers_to_str=True, allow_inf_nan=False)
            return create_model(function.__name__, __config__=config, **fields)

        description = " ".join((function.__doc__ or "").split())
        return Tool(name or function.__name__, description, arguments, function, effect)

    return declare


def error(text: str) -> Result:
    return Result(f"Error: {text}", failed=True)


def find_tool(call: Call, tools: Mapping[str, Tool]) -> Tool:
    """The tool for a call that is fit to run. Raises Refused with how to fix it."""
    if call.flaw:
        raise Refused(f"The call was not run: {call.flaw}.")
    if call.name not in tools:
        raise Refused(f"There is no tool {call.name!r}. The tools are: {', '.join(tools)}.")
    tools[call.name].parse(call.arguments)
    return tools[call.name]


@cache
def _parameters(model: type[BaseModel]) -> dict[str, Any]:
    """Kept, since each judgment makes its tool for the verdict anew."""
    schema = model.model_json_schema()
    parameters = _compact(schema, schema.get("$defs", {}))
    parameters.pop("description", None)
    return parameters


def _compact(schema: dict[str, Any], definitions: dict[str, Any]) -> dict[str, Any]:
    """Without what costs tokens in every request, and without references, which some servers cannot follow."""
    if "$ref" in schema:
        return _compact(definitions[schema["$ref"].rpartition("/")[2]], definitions)
    if "anyOf" in schema:
        return _compact(schema.pop("anyOf")[0] | schema, definitions)
    kept = {name: it for name, it in schema.items() if name in ("type", "description", "enum", "required")}
    if "items" in schema:
        kept["items"] = _compact(schema["items"], definitions)
    if "properties" in schema:
        kept["properties"] = {name: _compact(it, definitions) for name, it in schema["properties"].items()}
    return kept
