"""Markdown as a tree of plain elements. The page builds it from text nodes, and never parses HTML."""

import re

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode

Node = str | tuple[str, dict[str, str], list["Node"]]
"""Text, or an element's tag, attributes and children."""

_PARSER = MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"])
_MAX_CHARS = 200_000
"""A longer text is shown as it is, since parsing it would hold up its thread's page."""
_TICK_BOXES = {"[x] ": "done", "[ ] ": "open"}
_HEADINGS = {"h1": "h3", "h2": "h3", "h3": "h4", "h4": "h5", "h5": "h6"}
"""The page has the first two levels."""


def markdown(text: str) -> list[Node]:
    if len(text) <= _MAX_CHARS:
        try:
            return _children(SyntaxTreeNode(_PARSER.parse(text)))
        except RecursionError:
            pass
    return [("pre", {}, [text])]


def _children(parent: SyntaxTreeNode) -> list[Node]:
    return [node for child in parent.children for node in _nodes(child)]


def _nodes(node: SyntaxTreeNode) -> list[Node]:
    if node.type == "inline" or node.hidden:
        return _children(node)
    match node.type:
        case "text":
            return [node.content]
        case "softbreak" | "hardbreak":
            return [("br", {}, [])]
        case "code_inline":
            return [("code", {}, [node.content])]
        case "fence" | "code_block":
            return [("pre", {"tabindex": "0"}, [("code", {}, [node.content.removesuffix("\n")])])]
        case "link":
            return _link(str(node.attrs["href"]), _children(node))
        case "image":
            return _link(str(node.attrs["src"]), [f"[picture: {node.content}]"])
        case "list_item":
            return [_list_item(node)]
        case "ordered_list":
            return [("ol", {"start": str(node.attrs.get("start", 1))}, _children(node))]
        case "th" | "td":
            alignment = str(node.attrs.get("style", "")).removeprefix("text-align:")
            return [(node.tag, {"class": alignment}, _children(node))]
    return [(_HEADINGS.get(node.tag, node.tag), {}, _children(node))]


def _link(address: str, label: list[Node]) -> list[Node]:
    """Only a web address is a link. A relative one would lead to this server."""
    if not re.match(r"https?://", address):
        return label
    return [("a", {"href": address, "title": address, "target": "_blank", "rel": "noopener noreferrer"}, label)]


def _list_item(item: SyntaxTreeNode) -> Node:
    first = next((node.token for node in item.walk() if node.type == "text"), None)
    if not first or first.content[:4] not in _TICK_BOXES:
        return ("li", {}, _children(item))
    mark, first.content = _TICK_BOXES[first.content[:4]], first.content[4:]
    tick: Node = ("span", {"class": f"tick {mark}", "role": "img", "aria-label": mark}, [])
    return ("li", {"class": "task"}, [tick, *_children(item)])
