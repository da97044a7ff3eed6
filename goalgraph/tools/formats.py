"""Telling pictures and PDFs by their first bytes, whatever a file is called, and without importing their readers."""

import re

PICTURES = {
    "PNG": rb"\x89PNG\r\n\x1a\n",
    "JPEG": rb"\xff\xd8\xff",
    "GIF": rb"GIF8[79]a",
    "WEBP": rb"RIFF.{4}WEBP",
    "BMP": rb"BM.{13}\x00\x00\x00",
    "TIFF": rb"II[*+]\x00|MM\x00[*+]",
}
"""By Pillow's names."""


def is_picture(data: bytes) -> bool:
    return any(re.match(start, data, re.DOTALL) for start in PICTURES.values())


def is_pdf(data: bytes) -> bool:
    return data[:1024].lstrip().startswith(b"%PDF-")
