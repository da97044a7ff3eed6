"""Pictures that a model reads: how they are prepared, sent and counted, and what happens when they are refused."""

import base64
import random
import struct
import zlib

import pytest
from langchain_core.messages import AIMessage, HumanMessage, SystemMessage, ToolMessage
from langchain_openai import ChatOpenAI
from PIL import Image

from goalgraph import Refused
from goalgraph.halt import Halt
from goalgraph.models.faults import ProviderError
from goalgraph.models.meter import Meter
from goalgraph.models.model import Caller
from goalgraph.models.role import Role
from goalgraph.redaction import Redactor
from goalgraph.service import Service
from goalgraph.store.ledger import Ledger
from goalgraph.tools.pictures import picture_in
from goalgraph.tools.reading import read
from tests.conftest import put, speak
from tests.documents import cell, notebook, opened, picture, plot, saved
from tests.provider_errors import REFUSED_PICTURES
from tests.scripted import call, failure, met, say, tick
from tests.test_judging import judged
from tests.wires.pictures import pictures_in

LOOK = call("read", path="shot")
BLIND = "You cannot see pictures"
NO_PICTURES = REFUSED_PICTURES[0].reply


def prepared(data, **options):
    block, description = picture_in(data, **options)
    return opened(base64.b64decode(block["base64"])), description


def noise(width, height):
    return saved(Image.frombytes("RGB", (width, height), random.Random(0).randbytes(width * height * 3)), "BMP")


def test_each_kind_is_told_by_its_content(use, server, workspace):
    kinds = ["PNG", "JPEG", "GIF", "WEBP", "BMP", "TIFF"]
    put(workspace, {kind: picture(kind=kind) for kind in kinds} | {"cars.bmp": "BMW and others make cars"})
    *results, text = use(*(call("read", path=name) for name in [*kinds, "cars.bmp"]))
    assert results == ["A picture of 40x20 pixels."] * 6 and text == "1\tBMW and others make cars"
    assert [opened(it).getpixel((5, 5))[0] > 240 for it in pictures_in(server.requests["worker"][-1])] == [True] * 6


def test_a_photo_is_turned_upright_and_loses_its_metadata():
    exif = Image.Exif()
    exif[0x0112] = 6
    image, _ = prepared(picture(kind="JPEG", exif=exif))
    assert image.size == (20, 40) and not image.getexif()


@pytest.mark.parametrize(("size", "sent"), [((4000, 1), (1568, 1)), ((1920, 1080), (1461, 822))])
def test_a_large_picture_is_scaled(size, sent):
    image, description = prepared(picture(size=size, kind="BMP"))
    assert image.size == sent and f"{size[0]}x{size[1]} pixels. It is scaled" in description


def test_a_picture_that_compresses_badly_is_still_small():
    block, _ = picture_in(noise(900, 800))
    assert block["mime_type"] == "image/jpeg" and len(base64.b64decode(block["base64"])) <= 500_000


@pytest.mark.parametrize(("ink", "background"), [("black", "white"), ("white", "black")])
def test_transparency_is_filled_so_that_the_rest_shows(ink, background):
    logo = Image.new("RGBA", (9, 9))
    logo.paste(ink, (3, 3, 6, 6))
    image, description = prepared(saved(logo))
    assert image.getpixel((0, 0)) != image.getpixel((4, 4)) and description.endswith(f"shown {background}.")


def test_deep_greys_are_not_clipped_and_a_frame_can_be_picked():
    deep = Image.new("I;16", (2, 1), 1_000)
    deep.putpixel((1, 0), 60_000)
    assert prepared(saved(deep))[0].convert("L").getextrema() in [(0, 254), (0, 255)]
    film = picture(kind="GIF", save_all=True, append_images=[Image.new("RGB", (40, 20), "blue")])
    image, description = prepared(film, frame=2)
    assert image.getpixel((0, 0)) == (0, 0, 255) and "frame 2 of 2" in description


def claiming(side):
    """A small PNG whose header claims this width and height."""
    data = picture()
    header = b"IHDR" + struct.pack(">II", side, side) + data[24:29]
    return data[:12] + header + struct.pack(">I", zlib.crc32(header)) + data[33:]


@pytest.mark.parametrize(
    ("data", "why"),
    [
        (claiming(10_000), "million"),
        (claiming(60_000), "million"),
        (picture()[:60], "broken"),
        (picture()[:9], "broken"),
    ],
    ids=["large", "huge", "cut", "no header"],
)
def test_a_bomb_or_a_broken_picture_is_refused(data, why):
    with pytest.raises(Refused, match=why):
        picture_in(data)


def test_worker_and_judge_see_a_picture_that_is_counted_as_one(thread, server, workspace, api):
    put(workspace, {"shot": noise(400, 300)})
    server.script(worker=[LOOK], judge=[LOOK, met(tick(1, "shot"))])
    goal = thread.run(checks=[], criteria=["It looks right"], refine="off", max_tokens="80k", context_window=16_000)
    assert goal["status"] == "achieved", goal["stop_reason"]
    for role in ("worker", "judge"):
        [sent] = pictures_in(server.requests[role][-1])
        assert opened(sent).size == (400, 300) and len(sent) > 300_000


@pytest.mark.parametrize(("profile", "sent"), [({}, 1), ({"image_inputs": False}, 0)])
def test_a_model_object_gets_the_picture_unless_known_to_be_blind(use, thread, server, workspace, profile, sent):
    put(workspace, {"shot": picture()})
    thread.settings = {"model": ChatOpenAI(model="theirs", profile=profile)}
    [result] = use(LOOK)
    assert len(pictures_in(server.requests["worker"][-1])) == sent and (BLIND in result) == (not sent)


def test_a_blind_worker_is_told_and_goes_on_and_so_is_the_user(thread, server, workspace):
    put(workspace, {"shot": picture()})
    server.script(worker=[LOOK, NO_PICTURES, LOOK, say()])
    assert thread.run(checks=["true"])["status"] == "achieved"
    assert [len(pictures_in(it)) for it in server.requests["worker"]] == [0, 1, 0, 0]
    assert [BLIND in it for it in server.requests["worker"][-1].results] == [True, True]
    assert sum("cannot see pictures" in it for it in thread.log("notice")) == 1


def test_a_picture_that_the_judge_could_not_see_is_no_evidence(thread, server, workspace):
    put(workspace, {"shot": picture()})

    def refusing(then):
        return lambda request: NO_PICTURES if pictures_in(request) else then

    verdict = met(tick(1, "shot", "L1", "L2"))
    goal = judged(thread, server, LOOK, refusing(LOOK), LOOK, verdict, verdict)
    assert goal["stop_cause"] == "judge_failed" and not goal["checklist"][0]["done"]


def test_of_two_pictures_only_the_one_that_the_judge_saw_is_evidence(thread, server, workspace):
    put(workspace, {"shot": picture(), "newer": picture("blue")})
    too_many = failure(400, "At most 1 image(s) may be provided in one prompt.")
    goal = judged(thread, server, LOOK + call("read", path="newer"), too_many, met(tick(1, "shot", "newer")))
    assert [it["ref"] for it in goal["checklist"][0]["evidence"]] == ["newer"]


def test_a_notebooks_text_is_evidence_for_a_blind_judge(thread, server, workspace):
    put(workspace, {"a.ipynb": notebook(cell("plot()", plot()))})
    goal = judged(thread, server, call("read", path="a.ipynb"), NO_PICTURES, met(tick(1, "a.ipynb")))
    assert goal["status"] == "achieved"


@pytest.fixture
def ask(server):
    """Ask one role after reads of pictures in these colours, without pauses. Returns the pictures in each request."""
    roles = []

    def counts(*colours):
        service, before = Service({}), len(server.requests["worker"])
        roles[:] = roles or [Role("worker", service.settings.model, None, service.settings, Redactor())]
        messages = [SystemMessage("Work."), HumanMessage("Go.")]
        for colour in colours:
            content = [{"type": "text", "text": "A picture."}, picture_in(picture(colour)).block]
            messages.append(AIMessage("", tool_calls=[{"id": colour, "name": "read", "args": {}}]))
            messages.append(ToolMessage(content, tool_call_id=colour))
        caller = Caller(Meter(Ledger(service.database, "", "")), Halt(), lambda *_: None)
        roles[0].ask(messages, [read.schema], caller)
        return [len(pictures_in(request)) for request in server.requests["worker"][before:]]

    return counts


@pytest.mark.parametrize("error", REFUSED_PICTURES, ids=lambda it: f"{it.provider}, {it.api}: {it.name}")
def test_a_providers_refusal_is_understood(ask, server, monkeypatch, error):
    speak(error.api, server, monkeypatch)
    most = 1 if error.expected == "fewer pictures" else 0
    server.script(worker=lambda request: error.reply if len(pictures_in(request)) > most else say())
    assert ask("red", "blue") == [2, most] and ask("red", "blue", "green") == [most]
    assert error.shown in server.requests["worker"][-1].results[0]


@pytest.mark.parametrize(("status", "attempts"), [(400, [1, 0]), (404, [1, 0]), (422, [1, 0]), (500, [1, 1, 0])])
def test_an_unknown_error_gets_one_try_without_the_picture(ask, server, status, attempts):
    server.script(worker=lambda request: failure(status) if pictures_in(request) else say())
    assert ask("red") == attempts and ask("red", "blue") == [0]


def test_an_error_with_another_cause_does_not_blind_the_model(ask, server):
    server.script(worker=[failure(400), failure(400), failure(500), say(), *[failure(500)] * 4])
    with pytest.raises(ProviderError, match="It failed"):
        ask("red")
    assert ask("blue") == [1, 1] and ask("green") == [1, 1, 0, 1, 1]


def test_a_model_that_has_seen_loses_only_the_picture_that_was_refused(ask, server):
    server.script(worker=[say(), failure(400)])
    assert (ask("red"), ask("red", "blue"), ask("red", "blue", "green")) == ([1], [2, 1], [2])
