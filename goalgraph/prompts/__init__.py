"""One text file a prompt. A name that a prompt uses and its caller lacks is an error."""

import re
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from goalgraph.rules.decision import NOT_JUDGED
from goalgraph.rules.metric import show_try, show_value
from goalgraph.rules.text import clip, one_line, some


def _data(text: object, name: str) -> str:
    """Fence off text from users, models and tools, so that it cannot close its own fence."""
    fenced = re.sub(r"<(?=\s*/?\s*data\b)", "&lt;", str(text).removesuffix("\n"), flags=re.IGNORECASE)
    name = one_line(re.sub('["<>]', "", name), 300)
    return f'<data name="{name}">\n{fenced}\n</data>'


_prompts = Environment(
    loader=FileSystemLoader(Path(__file__).parent),
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_prompts.filters |= {"data": _data, "clip": clip, "one_line": one_line, "some": some}
_prompts.filters |= {"value": show_value, "show_try": show_try}
_prompts.globals |= {"NOT_JUDGED": NOT_JUDGED}


def render(name: str, **values: object) -> str:
    return _prompts.get_template(f"{name}.txt").render(values).strip()
