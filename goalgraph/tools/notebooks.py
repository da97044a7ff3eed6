"""A Jupyter notebook, cell by cell, with its outputs."""

import base64
import re
from typing import Any

from pydantic import BaseModel, ValidationError

from goalgraph.models.content import Block
from goalgraph.rules.errors import Refused
from goalgraph.rules.text import clip, count, some
from goalgraph.tools.paging import MOST_PICTURES, Part, Request, parts_of
from goalgraph.tools.tool import ToolContext

_ADVICE = 'To change it, read its JSON with encoding="utf-8", and `edit` that.'
_OUTPUT_CHARS = 4_000
_PICTURE_TYPES = ("image/png", "image/jpeg", "image/gif", "image/webp", "image/bmp")
_TEXT_TYPES = ("text/markdown", "text/plain", "text/latex", "text/html")
"""The first that an output has is shown."""
_COLOUR_CODE = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
_EMBEDDED_DATA = re.compile(r"(?<=;base64,)[A-Za-z0-9+/=]{100,}(?:\n[A-Za-z0-9+/=]{60,})*")
_SOURCE_KEY = re.compile(r'\s*"source": ?["\[]')

_Lines = str | list[str]
_Bundle = dict[str, Any]
"""One thing in several forms, by media type."""


class _Output(BaseModel):
    output_type: str
    name: str = "output"
    text: _Lines = ""
    data: _Bundle = {}
    ename: str = ""
    evalue: str = ""
    traceback: list[str] = []


class _Cell(BaseModel):
    cell_type: str
    source: _Lines = ""
    execution_count: int | None = None
    outputs: list[_Output] = []
    attachments: dict[str, _Bundle] | None = None


class _Notebook(BaseModel):
    cells: list[_Cell]


def read_notebook(context: ToolContext, data: bytes, request: Request) -> Part | None:
    """None unless it has cells in format 4. Its JSON is then all that there is to see."""
    try:
        cells = _Notebook.model_validate_json(data).cells
    except ValidationError:
        return None
    if not cells:
        return None
    lines = enumerate(data.decode().split("\n"), 1)
    source_lines = [number for number, line in lines if _SOURCE_KEY.match(line)]

    def cell_at(number: int) -> Part:
        cell, view = cells[number - 1], _CellView(context)
        facts = [cell.cell_type]
        if cell.cell_type == "code":
            facts.append(f"run as [{cell.execution_count}]" if cell.execution_count else "not run")
        if len(source_lines) == len(cells):
            facts.append(f"JSON line {source_lines[number - 1]}")
        view.add_cell(cell)
        return Part("\n".join([f"--- Cell {number}: {', '.join(facts)} ---", *view.texts]), view.pictures)

    shown = parts_of(cell_at, len(cells), "cell", request)
    return shown._replace(text=f"A notebook of {count(len(cells), 'cell')}. {_ADVICE}\n\n{shown.text}")


class _CellView:
    """The texts and the pictures of one cell."""

    def __init__(self, context: ToolContext) -> None:
        self._redact = context.redact
        self.texts: list[str] = []
        self.pictures: list[Block] = []

    def add_cell(self, cell: _Cell) -> None:
        self.texts.append(self._cleaned(cell.source))
        for name, bundle in (cell.attachments or {}).items():
            self._add_bundle(f"attachment {name}", bundle)
        for output in cell.outputs:
            if output.output_type == "error":
                self._add_text("error", "\n".join(output.traceback) or f"{output.ename}: {output.evalue}")
            elif output.output_type == "stream":
                self._add_text(output.name, output.text)
            else:
                self._add_bundle("output", output.data)

    def _add_bundle(self, label: str, bundle: _Bundle) -> None:
        picture = next((kind for kind in _PICTURE_TYPES if kind in bundle), None)
        text = next((kind for kind in _TEXT_TYPES if kind in bundle), None)
        if picture:
            self.texts.append(f"[{label}] {self._add_picture(bundle[picture])}")
        elif others := [kind for kind in bundle if kind != text]:
            self._add_text(f"{label}; not shown: {some(others)}", bundle.get(text or "", ""))
        elif text:
            self._add_text(label, bundle[text])

    def _add_text(self, label: str, text: object) -> None:
        self.texts.append(f"[{label}]\n{clip(self._cleaned(text), _OUTPUT_CHARS)}".rstrip())

    def _add_picture(self, encoded: object) -> str:
        """Returns what to say in its place."""
        from goalgraph.tools.pictures import picture_in  # slow to import

        if len(self.pictures) == MOST_PICTURES:
            return f"A picture. Only a cell's first {MOST_PICTURES} are shown."
        try:
            picture = picture_in(base64.b64decode(_joined(encoded)))
        except Refused as refusal:
            return str(refusal)
        except ValueError:
            return "The picture cannot be shown: its base64 is broken."
        self.pictures.append(picture.block)
        return picture.description

    def _cleaned(self, lines: object) -> str:
        """A progress bar is its last state. Secrets go before anything is cut, since half of one could not be told."""
        text = _EMBEDDED_DATA.sub("…", _COLOUR_CODE.sub("", _joined(lines)))
        return "\n".join(line.rstrip("\r").rpartition("\r")[2] for line in self._redact(text).rstrip().split("\n"))


def _joined(lines: object) -> str:
    return "".join(map(str, lines)) if isinstance(lines, list) else str(lines)
