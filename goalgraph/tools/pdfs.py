"""A PDF, page by page: its text, or the picture of a page that was scanned."""

import io
import logging

from pypdf import PageObject, PdfReader
from pypdf.errors import DependencyError, FileNotDecryptedError

from goalgraph.rules.errors import Refused
from goalgraph.rules.text import count, one_line
from goalgraph.tools.paging import Part, Request, parts_of
from goalgraph.tools.pictures import Picture, picture_of
from goalgraph.tools.tool import ToolContext

_ADVICE = "To see a page as it looks, render it with a command such as `pdftoppm -png`, and read that."
_MOST_LAYERS = 3
"""A scan is one picture, or a few on top of each other. More are a drawing's pieces."""

# Without a handler, each flaw that pypdf mends would be printed on the user's terminal.
logging.getLogger("pypdf").addHandler(logging.NullHandler())


def read_pdf(context: ToolContext, data: bytes, request: Request) -> Part:
    pages = _pages_in(data)

    def page_at(number: int) -> Part:
        context.halt.check()
        content = _content_of(pages[number - 1])
        return content._replace(text=f"--- Page {number} ---\n{context.redact(content.text)}")

    shown = parts_of(page_at, len(pages), "page", request)
    return shown._replace(text=f"A PDF of {count(len(pages), 'page')}, as text. {_ADVICE}\n\n{shown.text}")


def _pages_in(data: bytes) -> list[PageObject]:
    """One that is encrypted only to restrict its use opens with the empty password, which pypdf tries."""
    try:
        return list(PdfReader(io.BytesIO(data)).pages)
    except (FileNotDecryptedError, DependencyError):
        advice = "If you were given its password, make an open copy with a command such as `qpdf --decrypt`."
        raise Refused(f"The PDF is encrypted. {advice}") from None
    except Exception as failure:  # a broken file raises all kinds
        raise Refused(f"The PDF is broken, and cannot be read ({one_line(str(failure))}).") from None


def _content_of(page: PageObject) -> Part:
    try:
        text = page.extract_text().replace("\0", "").strip()
    except Exception as failure:
        return Part(f"[This page cannot be read: {one_line(str(failure))}]", has_words=False)
    return Part(text) if text else _without_text(page)


def _without_text(page: PageObject) -> Part:
    try:
        scan = _scan_on(page)
    except Exception as failure:
        cause = one_line(str(failure))
        return Part(f"[This page has no text, and may be a scan. Render it to see it: {cause}]", has_words=False)
    if not scan:
        return Part("[This page has no text. It is blank, or a drawing.]", has_words=False)
    return Part(f"[This page has no text, and may be a scan. {scan.description}]", [scan.block], has_words=False)


def _scan_on(page: PageObject) -> Picture | None:
    if len(page.images) > _MOST_LAYERS:
        return None
    images = [it.image for it in page.images if it.image]
    if not images:
        return None
    largest = max(images, key=lambda image: image.width * image.height)
    return picture_of(largest.rotate(-page.rotation, expand=True) if page.rotation else largest)
