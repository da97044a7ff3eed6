"""What the project's own `langgraph.json` names."""

from goalgraph.night.build import build_served_night_graph

graph = build_served_night_graph()
