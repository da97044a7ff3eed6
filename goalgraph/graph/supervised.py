"""A compiled graph whose every run holds a lease, and ends in a clean stop when its caller is interrupted."""

import asyncio
import contextvars
from collections import deque
from collections.abc import AsyncIterator, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Generic, Protocol, Self, TypeVar

from langchain_core.runnables import RunnableConfig
from langgraph.graph.state import CompiledStateGraph
from langgraph.pregel import Pregel

from goalgraph.halt import Halt, in_background
from goalgraph.runtime.control import RunControl
from goalgraph.runtime.options import GraphOptions

Config = RunnableConfig | Mapping[str, Any]
"""A plain dict is a config too."""

_DONE = object()


class Supervised(Protocol):
    """One run, with the thread on which its nodes work."""

    executor: ThreadPoolExecutor
    control: RunControl

    def note_failure(self, failure: Exception) -> None: ...
    def close(self, *, checkpointed: bool) -> None: ...


R = TypeVar("R", bound=Supervised)

Launched = tuple[Pregel[Any, Any, Any, Any], Any, RunnableConfig, dict[str, Any], R | None]
"""The graph to stream with its input, config and keywords; and the run, unless the input was passed to another."""


class SupervisedGraph(CompiledStateGraph[Any, Any, Any, Any], Generic[R]):
    """`invoke`, `ainvoke` and the servers all go through `stream` or `astream`."""

    def __init__(self, *, graph_options: GraphOptions, **attributes: Any) -> None:
        super().__init__(**attributes)
        self.graph_options = graph_options

    @classmethod
    def around(cls, compiled: CompiledStateGraph[Any, Any, Any, Any], options: GraphOptions) -> Self:
        attributes = {name: it for name, it in vars(compiled).items() if name != "__orig_class__"}
        return cls(graph_options=options, **attributes)

    def launch(self, given: Any, callers_config: Any, keywords: dict[str, Any]) -> Launched[R]:
        raise NotImplementedError

    def enter(self, run: R, loop: asyncio.AbstractEventLoop | None) -> None:
        """Make the run known to the nodes, in the context in which they will work. `loop` is an async caller's."""
        raise NotImplementedError

    def stream(self, input: Any, config: Config | None = None, **options: Any) -> Iterator[Any]:
        """The graph advances on the run's thread, so that Ctrl-C lands here and never in the middle of a step."""
        graph, input, config, options, run = self.launch(input, config, options)
        chunks, context = Pregel.stream(graph, input, config, **options), contextvars.copy_context()
        if not run:
            yield from chunks
            return
        context.run(self.enter, run, None)

        def advance() -> Any:
            step = run.executor.submit(lambda: context.run(lambda: next(chunks, _DONE)))
            Halt().wait_for(step)  # it polls: a signal that reaches another thread does not end a plain wait
            return step.result()

        checkpointed = False
        try:
            try:
                while (chunk := advance()) is not _DONE:
                    yield chunk
            except (KeyboardInterrupt, SystemExit, GeneratorExit):
                run.control.cancelled.set()
                run.executor.shutdown()
                context.run(deque, chunks, 0)
                checkpointed = True
                raise
            checkpointed = True
        except Exception as failure:
            run.note_failure(failure)
            raise
        finally:
            run.close(checkpointed=checkpointed)

    async def astream(self, input: Any, config: Config | None = None, **options: Any) -> AsyncIterator[Any]:
        launching = asyncio.ensure_future(asyncio.to_thread(self.launch, input, config, options))
        try:
            graph, input, config, options, run = await asyncio.shield(launching)
        except asyncio.CancelledError:
            if run := (await launching)[-1]:
                run.close(checkpointed=False)
            raise
        chunks, context = Pregel.astream(graph, input, config, **options), contextvars.copy_context()
        if not run:
            async for chunk in chunks:
                yield chunk
            return
        context.run(self.enter, run, asyncio.get_running_loop())

        async def advance() -> Any:
            return await anext(chunks, _DONE)

        async def finish(pending: asyncio.Future[Any]) -> None:
            while await pending is not _DONE:
                pending = asyncio.create_task(advance(), context=context)

        checkpointed = False
        try:
            try:
                while True:
                    pending = asyncio.create_task(advance(), context=context)
                    if (chunk := await asyncio.shield(pending)) is _DONE:
                        break
                    yield chunk
            except (asyncio.CancelledError, GeneratorExit):
                run.control.cancelled.set()
                await asyncio.shield(finish(pending))
                checkpointed = True
                raise
            checkpointed = True
        except Exception as failure:
            run.note_failure(failure)
            raise
        finally:
            await asyncio.shield(asyncio.wrap_future(in_background(lambda: run.close(checkpointed=checkpointed))))
