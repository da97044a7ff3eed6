"""The loop that the refiner and the judge share: look with tools, then hand in one object."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Generic, TypeVar

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, ToolMessage

from goalgraph.models.messages import Call, calls_of, is_cut_off
from goalgraph.models.model import Caller
from goalgraph.models.role import Role
from goalgraph.rules.errors import Refused
from goalgraph.rules.evidence import Look
from goalgraph.rules.goal import Evidence
from goalgraph.rules.submissions import Submission
from goalgraph.tools.catalog import Toolset
from goalgraph.tools.tool import Tool, ToolContext, error, find_tool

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
    looks: list[Look] = field(default_factory=list)
    cites: bool = False
    """Whether it is told the id of each look."""

    def run(self, case: Sequence[BaseMessage], objection: Callable[[T], str | None] = lambda _: None) -> T:
        """An unusable submission is sent back once."""
        submit = Tool(self.submit_name, self.form.__doc__ or "", lambda: self.form, lambda *_, **__: "")
        tools, messages = self.tools | {submit.name: submit}, list(case)
        schemas, sent_back = [tool.schema for tool in tools.values()], False
        for steps_left in reversed(range(-1, max(1, self.context.settings.judge_steps))):
            if steps_left == 0:
                messages.append(HumanMessage(f"You have no steps left for looking. Call {submit.name} now."))
            reply = self.role.ask(messages, schemas, self.caller)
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
            messages += [reply, *(self._answer(call, tools, complaint) for call in calls)]
            messages += [HumanMessage(complaint)] if complaint and not calls else []
        raise Unusable(f"It never called {submit.name}.")

    def note(self, evidence: Sequence[Evidence], *other_ids: str) -> str | None:
        """Record one look. Its id stands for its first evidence, and the rest is cited by name."""
        shown = [it | {"ref": self.context.redact(it["ref"])} for it in evidence if it["ref"].strip()]
        if not shown:
            return None
        look_id = f"L{1 + sum(bool(look.ids) for look in self.looks)}"
        self.looks += [Look(shown[0], [look_id, *other_ids]), *(Look(it, []) for it in shown[1:])]
        return look_id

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

    def _answer(self, call: Call, tools: Toolset, complaint: str | None) -> ToolMessage:
        if call.name == self.submit_name:
            return ToolMessage(complaint or "", tool_call_id=call.id)
        self.on_call(call)
        try:
            result = find_tool(call, tools).run(self.context, call)
        except Refused as refusal:
            result = error(str(refusal))
        self.caller.halt.check()
        look_id = self.note(result.looks, call.id)
        return ToolMessage(
            f"{result.text}\n[Look {look_id}]" if look_id and self.cites else result.text, tool_call_id=call.id
        )
