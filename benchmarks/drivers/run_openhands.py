"""W(R) on OpenHands: `run_openhands.py OBJECTIVE TURNS STATE_FOLDER`, in the workspace."""

import os
import sys

from openhands.sdk import LLM, Conversation
from openhands.sdk.conversation.goal import run_goal
from openhands.tools.preset.default import get_default_agent

objective, turns, state = sys.argv[1], int(sys.argv[2]), sys.argv[3]
server = {"model": "openai/scripted", "base_url": os.environ["OPENAI_BASE_URL"], "api_key": "none"}
agent = get_default_agent(LLM(usage_id="worker", **server), cli_mode=True)
conversation = Conversation(
    agent=agent, workspace=os.getcwd(), persistence_dir=state, visualizer=None, stuck_detection=False
)
run_goal(conversation, objective, LLM(usage_id="judge", **server), max_iterations=turns + 1)
conversation.close()
