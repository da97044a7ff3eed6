"""`web_search` and `web_fetch`, both through Tavily."""

import math
import os
from collections.abc import Callable
from typing import Any

from goalgraph.halt import Halt
from goalgraph.models.faults import stated_wait
from goalgraph.rules.errors import Refused
from goalgraph.rules.evidence import digest
from goalgraph.rules.goal import Evidence
from goalgraph.rules.text import clip
from goalgraph.rules.units import show_seconds
from goalgraph.settings import Settings
from goalgraph.tools.tool import Result, ToolContext, tool

_MAX_QUERY_CHARS = 400
_BACKOFF_SECONDS = (1, 4)
_LONGEST_WAIT_SECONDS = 60


def has_web(settings: Settings) -> bool:
    """Without a key, Tavily's client would send the queries all the same."""
    return settings.web and bool(os.environ.get("TAVILY_API_KEY", "").strip())


@tool(effect="reaches out")
def web_search(context: ToolContext, query: str) -> Result:
    """Search the web."""
    if not 0 < len(query.strip()) <= _MAX_QUERY_CHARS:
        raise Refused(f"A query has 1 to {_MAX_QUERY_CHARS} characters.")
    hits = call_tavily(context.settings, context.halt, lambda client: client.search(query, max_results=5))["results"]
    shown = [f"{hit.get('title')}\n{hit.get('url')}\n{clip(hit.get('content') or '', 1500)}" for hit in hits[:10]]
    text = "\n\n".join(shown) or "No results."
    return Result(text, looks=[Evidence(kind="web", ref=query, digest=digest(text), files={})])


@tool(effect="reaches out")
def web_fetch(context: ToolContext, url: str) -> Result:
    """Read a web page."""
    page = fetch(context.settings, context.halt, url)
    return Result(context.head_and_tail(page), looks=[Evidence(kind="web", ref=url, digest=digest(page), files={})])


def fetch(settings: Settings, halt: Halt, url: str) -> str:
    answer = call_tavily(settings, halt, lambda client: client.extract(url))
    if not answer["results"] or not (page := answer["results"][0].get("raw_content")):
        cause = next((failure.get("error") for failure in answer["failed_results"]), "it has no text")
        raise Refused(f"Could not fetch {url}: {cause}")
    return str(page)


def call_tavily(settings: Settings, halt: Halt, request: Callable[[Any], dict[str, Any]]) -> dict[str, Any]:
    """Tavily's client never retries, and its errors share no class and drop the response's headers."""
    from tavily import TavilyClient, errors

    client = TavilyClient(os.environ["TAVILY_API_KEY"].strip(), api_base_url=settings.tavily_url)
    responses: list[Any] = []
    client.session.hooks["response"].append(lambda response, **_: responses.append(response))
    final = (errors.BadRequestError, errors.ForbiddenError, errors.InvalidAPIKeyError)
    backoffs = list(_BACKOFF_SECONDS)
    while True:
        responses.clear()
        try:
            return halt.run(lambda: request(client))
        except Exception as failure:
            wait = _wait_asked_for(responses)
            if isinstance(failure, final) or not backoffs or wait > _LONGEST_WAIT_SECONDS:
                complaint = f"The search service failed ({type(failure).__name__}): {failure}"
                if wait:
                    complaint += f" It asks for a wait of {show_seconds(wait)} before the next request."
                raise Refused(complaint) from None
        halt.sleep(max(wait, backoffs.pop(0)))


def _wait_asked_for(responses: list[Any]) -> int:
    """Returns whole seconds, and 0 if no response came or the last one names no wait."""
    if not responses:
        return 0
    headers = dict(responses[-1].headers.lower_items())
    # The body is left out: it cannot be read if the connection broke in the middle of it.
    return math.ceil(stated_wait(headers, "") or 0)
