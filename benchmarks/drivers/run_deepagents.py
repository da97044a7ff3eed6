"""A workload on deepagents: `run_deepagents.py OBJECTIVE TURNS STATE_FOLDER`, in the workspace."""

import os
import sys

from deepagents import RubricMiddleware, create_deep_agent
from deepagents.backends import LocalShellBackend
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.sqlite import SqliteSaver

objective, turns, state = sys.argv[1], int(sys.argv[2]), sys.argv[3]
window = os.environ.get("CONTEXT_WINDOW")
profile = {"max_input_tokens": int(window)} if window else None
model = ChatOpenAI(model="scripted", use_responses_api=False, profile=profile)
with SqliteSaver.from_conn_string(f"{state}/checkpoints.db") as checkpointer:
    agent = create_deep_agent(
        model=model,
        backend=LocalShellBackend(root_dir=os.getcwd(), inherit_env=True),
        checkpointer=checkpointer,
        middleware=[RubricMiddleware(model=model, max_iterations=turns + 1)],
    )
    config = {"configurable": {"thread_id": "w"}, "recursion_limit": 10**7}
    agent.invoke({"messages": [{"role": "user", "content": objective}], "rubric": objective}, config)
