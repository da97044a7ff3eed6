"""Importing this does what every run of `goalgraph` does once, as far as that depends on no setting or variable."""

import gc
from importlib import import_module
from pathlib import Path

MODULES = [
    "tests.forking",
    "genai_prices.data",
    "goalgraph.graph.build",
    "goalgraph.models.anthropic_messages",
    "goalgraph.models.openai_responses",
    "httpcore2",
    "langchain_core.tracers.context",
    "langchain_core.tracers.stdout",
    "openai.resources.chat",
    "openai.resources.responses",
]


def fill_caches():
    from openai._models import construct_type
    from openai.types.responses import ResponseStreamEvent

    from goalgraph import prompts
    from goalgraph.tools.catalog import CATALOG
    from goalgraph.workspace.files import decode

    for template in Path(prompts.__file__).parent.glob("*.txt"):
        prompts._prompts.get_template(template.name)
    for row in CATALOG:
        assert row.tool.schema
    decode(b"Text")
    construct_type(type_=ResponseStreamEvent, value={"type": "response.created", "response": {}})


gc.disable()  # as `main` does; it is turned on again where a run starts
for name in MODULES:
    import_module(name)
fill_caches()
gc.freeze()
