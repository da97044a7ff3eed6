"""A whole turn by the user's own agent, as one opaque call."""

import re
from dataclasses import replace

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, ToolMessage
from langgraph.errors import GraphInterrupt

from goalgraph.models.faults import ProviderError
from goalgraph.models.history import alternating, repaired
from goalgraph.models.messages import Call, as_text, calls_of, tidied
from goalgraph.rules.goal import stopped
from goalgraph.rules.position import resting, working
from goalgraph.rules.questions import OWN_TURN
from goalgraph.runtime.effects import recorded_effect
from goalgraph.runtime.step import Step
from goalgraph.store.transcript import Entry, new_id
from goalgraph.tools.commands import run_command
from goalgraph.tools.custom import result_of
from goalgraph.tools.tool import MAX_RESULT_CHARS
from goalgraph.work.approvals import approval_for, park_on_own_interrupt, take_answers, unknown_if_abandoned
from goalgraph.work.compaction import compacted_view
from goalgraph.work.own_agent import Answer, run_agent, waits_at


def take_own_turn(step: Step) -> None:
    command = step.settings.worker_command
    arguments = {"command": command} if command else {"turn": "your own worker's"}
    call = Call(new_id(), OWN_TURN, OWN_TURN, arguments, None)
    answer = _answer_to_go_on_with(step)
    given, _ = take_answers(step)
    if not answer:
        is_permitted = step.settings.permissions == "auto"
        approval = approval_for(step, call, OWN_TURN, given, is_permitted=is_permitted, is_harmless=False)
        if not approval:
            return
        if approval["type"] != "approve":
            _stop_after_denial(step)
            return
    try:
        _adopt(step, _replies(step, call, answer))
    except GraphInterrupt as interruption:
        first = interruption.args[0][0]
        # Two interrupts in one node have the same id.
        step.position = working(step.turn) | {"resumes": f"{first.id}-{new_id()}"}
        park_on_own_interrupt(step, first.value, [])


def _answer_to_go_on_with(step: Step) -> Answer | None:
    """An answer is used once. A crash, a fork or a rollback can bring back the state that holds it."""
    position = step.position
    if position["at"] != "working" or not position.get("answers") or "resumes" not in position:
        return None
    interrupt_id = position["resumes"].partition("-")[0]
    use = Entry(id=position["resumes"], kind="notice", text="Your worker goes on with the answer.")
    if waits_at(step.run, interrupt_id) and step.run.journal.transcript.append(use):
        return Answer(interrupt_id, position["answers"][-1])
    step.run.tell("Your worker no longer stands at the question that was answered, so it starts its turn anew.")
    return None


def _stop_after_denial(step: Step) -> None:
    if goal := step.open_goal:
        step.goal = stopped(goal, "paused", "The worker's turn was denied.")
    else:
        step.position = resting()


def _replies(step: Step, call: Call, answer: Answer | None) -> list[BaseMessage]:
    run = step.run
    room = run.roles.models["summary"].model.room([])
    brief, *history = repaired(compacted_view(step, room, run.caller(step.open_goal)))
    with recorded_effect(step, "worker"), unknown_if_abandoned(step, call):
        step.thread["taken"] = [*step.thread["taken"], call.record_id]
        if run.options.worker:
            return run_agent(run, run.options.worker, answer or alternating([HumanMessage(brief.text), *history]))
        return _run_command(step, call, f"{brief.text}\n\n# Conversation\n{as_text(history, MAX_RESULT_CHARS)}\n")


def _run_command(step: Step, call: Call, prompt: str) -> list[BaseMessage]:
    context = replace(step.run.tool_context(step.halt), record_id=call.record_id)
    prompt_file = step.run.folder / "prompt.txt"
    prompt_file.write_text(prompt, errors="replace")
    result = run_command(context, call.arguments["command"], 0, str(prompt_file))
    if result.failed and not step.halt.is_set():
        raise ProviderError(f"The worker_command failed: {result.text[-500:]}")
    return [] if result.failed else [AIMessage(context.redact(result.text))]


def _adopt(step: Step, replies: list[BaseMessage]) -> None:
    """Only what it said and what its tools returned: it cannot speak as the user."""
    calls: dict[str, Call] = {}
    for message in replies:
        if isinstance(message, AIMessage):
            reply = tidied(message, _id_for(step, message), step.run.redact)
            step.add(reply, "assistant")
            calls |= {call.id: call for call in calls_of(reply)}
        elif isinstance(message, ToolMessage) and (call := calls.get(message.tool_call_id)):
            context = replace(step.run.tool_context(step.halt), record_id=call.record_id)
            step.add_result(call, result_of(message, context))
    step.close_pending_calls("your worker ended its turn before this call")
    if replies or not step.halt.is_set():
        step.turn = step.turn | {"acted": bool(calls), "reported": "complete"}
        step.end_turn(replies[-1].text if replies else "")


def _id_for(step: Step, reply: AIMessage) -> str:
    """Its own, so that a client which has its tokens does not show it twice, if that can name a record and a file."""
    if reply.id and re.fullmatch(r"[\w-]{8,100}", reply.id, re.ASCII) and not step.run.journal.transcript.get(reply.id):
        return reply.id
    return new_id()
