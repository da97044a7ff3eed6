"""Pictures, PDFs and notebooks for tests to read."""

import base64
import io
import json

from PIL import Image
from pypdf import PdfWriter
from pypdf.generic import DecodedStreamObject, DictionaryObject, NameObject


def numbered(text):
    """As `read` shows it."""
    return "\n".join(f"{number}\t{line}" for number, line in enumerate(text.splitlines(), 1))


def saved(image, kind="PNG", **options):
    file = io.BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()


def picture(colour="red", size=(40, 20), kind="PNG", mode="RGB", **options):
    return saved(Image.new(mode, size, colour), kind, **options)


def opened(data):
    return Image.open(io.BytesIO(data))


def named(**entries):
    return DictionaryObject({NameObject(f"/{name}"): it for name, it in entries.items()})


def pdf(*texts, password=None):
    writer = PdfWriter()
    font = named(Type=NameObject("/Font"), Subtype=NameObject("/Type1"), BaseFont=NameObject("/Helvetica"))
    for text in texts:
        page, stream = writer.add_blank_page(300, 300), DecodedStreamObject()
        stream.set_data(f"BT /F1 12 Tf 20 200 Td ({text}) Tj ET".encode())
        page[NameObject("/Resources")] = named(Font=named(F1=font))
        page.replace_contents(stream)
    if password is not None:
        writer.encrypt(password, "the owner's", algorithm="AES-128")
    writer.write(file := io.BytesIO())
    return file.getvalue()


def cell(source, *outputs):
    return {"cell_type": "code", "execution_count": 1, "outputs": outputs, "source": source.splitlines(True)}


def plot(colour="red"):
    data = {"image/png": base64.encodebytes(picture(colour)).decode(), "text/plain": ["<Figure>"]}
    return {"output_type": "display_data", "data": data}


def notebook(*cells):
    return json.dumps({"cells": cells, "metadata": {}, "nbformat": 4, "nbformat_minor": 4}, indent=1)
