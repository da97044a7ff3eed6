"""Which pictures a model is sent. One that is not known to be blind gets them all, until its server refuses."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from langchain_core.messages import BaseMessage

from goalgraph.models.content import attachments_of, identity_of, is_picture, pictures_of, with_attachments
from goalgraph.models.faults import Fault
from goalgraph.rules.text import count

_TAKES_NONE = re.compile(
    "|".join(
        [
            r"only supported by certain models",  # OpenAI
            r"(not|that) support (image input|multimodal)",  # Anthropic, Ollama, OpenRouter
            r"required for image input",  # Ollama
            r"image inputs? (is|are) not supported",  # llama.cpp
            r"not a multimodal model",  # vLLM
            r"unknown variant \W?image_url",  # DeepSeek
            r"content must be a string",  # Groq
        ]
    )
)
_TAKES_A_FEW = re.compile(r"(?:at most|supports up to) (\d+) image")
_BLAMES_ONE_PICTURE = re.compile(r"could not process image|(invalid|unsupported) image|image (exceeds|dimensions)")
_MAY_MEAN_PICTURES = (400, 404, 415, 422, 500)

_BLIND = "[You cannot see pictures, so {} left out here. Do not guess at it: use a command to find out what you need.]"
_REFUSED = "[Your server refused a picture, or takes fewer at once, so {} left out here. Do not guess at it.]"


class _Allowance(NamedTuple):
    most: int | None = None
    """In one request. The newest are sent."""
    refused: frozenset[int] = frozenset()


class _Trial(NamedTuple):
    """A request without the pictures that may have caused an error."""

    allowance: _Allowance
    suspects: frozenset[int]
    cause: str


class Sight:
    """What one model's server has shown, in this run, about the pictures that it takes."""

    def __init__(self, *, takes_pictures: bool) -> None:
        self._allowance = _Allowance(most=None if takes_pictures else 0)
        self._trial: _Trial | None = None
        self._has_seen = False
        self._blameless: set[int] = set()
        self._has_just_failed = False
        self._news = ""

    def shown(self, messages: Sequence[BaseMessage]) -> list[BaseMessage]:
        """With a note in place of each picture that the model is not sent."""
        allowance = self._trial.allowance if self._trial else self._allowance
        if allowance == _Allowance():
            return list(messages)
        newest_first, room = [], allowance.most
        for message in reversed(messages):
            newest_first.append(_within(message, allowance._replace(most=room), is_blind=allowance.most == 0))
            if room:
                room -= len(pictures_of(newest_first[-1]))
        return newest_first[::-1]

    def adapt(self, fault: Fault, sent: Sequence[BaseMessage]) -> bool:
        """Whether the request that met this fault should be sent again at once, with fewer pictures."""
        if trial := self._trial:
            self._trial = None
            if fault.status in _MAY_MEAN_PICTURES and fault.kind in ("fatal", "passing"):
                self._blameless |= trial.suspects
            return False
        pictures = sum(len(pictures_of(message)) for message in sent)
        if not pictures or fault.kind not in ("fatal", "passing"):
            return False
        most = _stated_limit(fault.cause.lower())
        if most is not None and most < pictures:
            self._allow(self._allowance._replace(most=most), fault.cause)
            return True
        self._trial = self._trial_for(fault, sent)
        return self._trial is not None

    def note_answer(self, sent: Sequence[BaseMessage]) -> str:
        """Returns what the user should hear, once, about pictures that were left out."""
        if self._trial:
            self._allow(self._trial.allowance, self._trial.cause)
        seen = identities_in(sent)
        self._blameless |= seen
        self._has_seen |= bool(seen)
        self._trial, self._has_just_failed = None, False
        news, self._news = self._news, ""
        return news

    def _trial_for(self, fault: Fault, sent: Sequence[BaseMessage]) -> _Trial | None:
        suspects = frozenset(identities_in([it for it in sent if it.type == "tool"]) - self._blameless)
        if not suspects or fault.status not in _MAY_MEAN_PICTURES:
            return None
        if fault.kind == "passing" and not self._has_just_failed:
            self._has_just_failed = True  # a single 500 is usually chance, and must not cost a model its sight
            return None
        if self._has_seen or _BLAMES_ONE_PICTURE.search(fault.cause.lower()):
            return _Trial(self._allowance._replace(refused=self._allowance.refused | suspects), suspects, fault.cause)
        return _Trial(_Allowance(most=0), suspects, fault.cause)

    def _allow(self, allowance: _Allowance, cause: str) -> None:
        if allowance.most == 0:
            self._news = f"cannot see pictures, and goes on without them ({cause})"
        elif allowance.most != self._allowance.most:
            self._news = f"is sent only the newest {count(allowance.most or 0, 'picture')} ({cause})"
        else:
            self._news = f"refused a picture, and goes on without it ({cause})"
        self._allowance = allowance


def identities_in(messages: Sequence[BaseMessage]) -> set[int]:
    return {identity_of(picture) for message in messages for picture in pictures_of(message)}


def _stated_limit(complaint: str) -> int | None:
    if few := _TAKES_A_FEW.search(complaint):
        return int(few[1])
    return 0 if _TAKES_NONE.search(complaint) else None


def _within(message: BaseMessage, allowance: _Allowance, *, is_blind: bool) -> BaseMessage:
    pictures = pictures_of(message)
    kept = [picture for picture in pictures if identity_of(picture) not in allowance.refused]
    if allowance.most is not None:
        kept = kept[max(0, len(kept) - allowance.most) :]
    if len(kept) == len(pictures):
        return message
    lost = len(pictures) - len(kept)
    note = (_BLIND if is_blind else _REFUSED).format("one is" if lost == 1 else f"{lost} are")
    others = [block for block in attachments_of(message) if not is_picture(block)]
    content = with_attachments(f"{message.text}\n{note}".lstrip(), [*others, *kept])
    return message.model_copy(update={"content": content})
