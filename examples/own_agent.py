"""Hold an agent of your own to a goal. It needs the `langchain` package."""

import os
from pathlib import Path

from langchain.agents import create_agent
from langchain_openai import ChatOpenAI

from goalgraph import goal


def save_changes(text: str) -> str:
    """Save the changelog."""
    Path("CHANGES.md").write_text(text)
    return "Saved."


agent = create_agent(ChatOpenAI(model=os.environ["GOALGRAPH_MODEL"]), [save_changes])
print(goal("Write a first CHANGES.md", checks=["test -s CHANGES.md"], worker=agent, max_turns=5).status)
