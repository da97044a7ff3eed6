"""The loop that the refiner and the judge share: look with tools, then hand in one object."""

import json
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field, replace
from itertools import groupby
from typing import Generic, TypeVar

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, ToolMessage

from goalgraph.halt import in_background
from goalgraph.models.content import identity_of, with_attachments
from goalgraph.models.messages import Call, calls_of, is_cut_off
from goalgraph.models.model import Caller
from goalgraph.models.role import Role
from goalgraph.rules.errors import Refused
from goalgraph.rules.evidence import Look
from goalgraph.rules.goal import Evidence
from goalgraph.rules.submissions import Submission
from goalgraph.tools.catalog import Toolset
from goalgraph.tools.tool import READS_AT_ONCE, Result, Tool, ToolContext, error, find_tool

T = TypeVar("T", bound=Submission)


class Unusable(Exception):
    """Nothing usable was handed in."""


@dataclass
class Inspection(Generic[T]):
    """One refinement or judgment, with a record of what the model looked at."""

    role: Role
    caller: Caller
    context: ToolContext
    tools: Toolset
    submit_name: str
    form: type[T]
    from_prose: Callable[[str], T | None] = lambda _: None
    on_call: Callable[[Call], None] = lambda _: None
    notes_on: Callable[[Call], list[str]] = lambda _: []
    """What follows the result of a call that did not fail."""
    looks: list[Look] = field(default_factory=list)
    cites: bool = False
    """Whether it is told the id of each look."""
    _look_count: int = 0
    _unseen: list[tuple[set[int], list[Look]]] = field(default_factory=list)
    """Looks that count only once the model has answered a request that held these pictures."""

    def run(self, case: Sequence[BaseMessage], objection: Callable[[T], str | None] = lambda _: None) -> T:
        """An unusable submission is sent back once."""
        submit = Tool(self.submit_name, self.form.__doc__ or "", lambda: self.form, lambda *_, **__: "")
        tools, messages = self.tools | {submit.name: submit}, list(case)
        schemas, sent_back = [tool.schema for tool in tools.values()], False
        for steps_left in reversed(range(-1, max(1, self.context.settings.judge_steps))):
            if steps_left == 0:
                messages.append(HumanMessage(f"You have no steps left for looking. Call {submit.name} now."))
            reply = self.role.ask(messages, schemas, replace(self.caller, on_pictures=self._note_seen))
            calls, complaint = calls_of(reply), None
            try:
                submission = self._submission(reply, calls, submit)
                if submission and not (complaint := objection(submission)):
                    return submission
            except Refused as refusal:
                complaint = str(refusal)
            if complaint and sent_back:
                raise Unusable(complaint.splitlines()[0])
            sent_back |= bool(complaint)
            messages += [reply, *self._answers(calls, tools, complaint)]
            messages += [HumanMessage(complaint)] if complaint and not calls else []
        raise Unusable(f"It never called {submit.name}.")

    def note(self, evidence: Sequence[Evidence], *other_ids: str) -> str | None:
        """Record one look. Its id stands for its first evidence, and the rest is cited by name."""
        looks = self._numbered(evidence, other_ids)
        self.looks += looks
        return looks[0].ids[0] if looks else None

    def _numbered(self, evidence: Sequence[Evidence], other_ids: Sequence[str]) -> list[Look]:
        shown = [it | {"ref": self.context.redact(it["ref"])} for it in evidence if it["ref"].strip()]
        if not shown:
            return []
        self._look_count += 1
        return [Look(shown[0], [f"L{self._look_count}", *other_ids]), *(Look(it, []) for it in shown[1:])]

    def _note_seen(self, pictures: set[int]) -> None:
        """A picture may have been refused, or left out to fit the window."""
        self.looks += [look for needed, looks in self._unseen if needed <= pictures for look in looks]
        self._unseen = [(needed, looks) for needed, looks in self._unseen if not needed <= pictures]

    def _submission(self, reply: AIMessage, calls: Sequence[Call], submit: Tool) -> T | None:
        """Read before the reply's other calls run: the model has not seen their results."""
        if is_cut_off(reply):
            raise Refused(f"Your reply was cut off by the length limit. Call {submit.name}, and be brief.")
        if calls:
            handed_in = [call for call in calls if call.name == submit.name]
            arguments = handed_in and find_tool(handed_in[-1], {submit.name: submit}) and handed_in[-1].arguments
            return self.form.model_validate(arguments) if handed_in else None
        text = reply.text.rpartition("</think>")[2].strip()
        try:
            found = json.loads(text[text.find("{") : text.rfind("}") + 1])
            return self.form.model_validate(submit.parse(found))
        except (ValueError, RecursionError) as problem:
            if submission := self.from_prose(text):
                return submission
            detail = f" {problem}" if isinstance(problem, Refused) else ""
            raise Refused(f"Your reply was not a usable call of the tool {submit.name}. Call it.{detail}") from None

    def _answers(self, calls: Sequence[Call], tools: Toolset, complaint: str | None) -> Iterator[ToolMessage]:
        """Several at once, but a command alone: it may write what the next call reads."""
        for is_command, run in groupby(calls, key=lambda call: call.name == "bash"):
            group, size = list(run), 1 if is_command else READS_AT_ONCE
            for start in range(0, len(group), size):
                begun = [(call, self._begin(call, tools)) for call in group[start : start + size]]
                for call, result in begun:
                    yield (
                        self._answer(call, result.result())
                        if result
                        else ToolMessage(complaint or "", tool_call_id=call.id)
                    )

    def _begin(self, call: Call, tools: Toolset) -> Future[Result] | None:
        def look() -> Result:
            try:
                return find_tool(call, tools).run(replace(self.context, window=self.role.model.window), call)
            except Refused as refusal:
                return error(str(refusal))

        if call.name == self.submit_name:
            return None
        self.on_call(call)
        return in_background(look)

    def _answer(self, call: Call, result: Result) -> ToolMessage:
        self.caller.halt.check()
        label = self._record(call, result)
        text = f"{result.text}\n[{label}]" if label and self.cites else result.text
        text = text if result.failed else "\n\n".join([text, *self.notes_on(call)])
        return ToolMessage(with_attachments(text, result.pictures), tool_call_id=call.id)

    def _record(self, call: Call, result: Result) -> str | None:
        """Returns what the model is told of its look, if it was one."""
        looks = self._numbered(result.looks, [call.id])
        if not looks:
            return None
        if result.pictures and not result.text_is_evidence:
            self._unseen.append((set(map(identity_of, result.pictures)), looks))
            return f"Look {looks[0].ids[0]}, which is evidence only if you can see the picture"
        self.looks += looks
        return f"Look {looks[0].ids[0]}"
