"""What the refiner and the judge hand in, checked at the trust boundary. A malformed entry costs only itself."""

from typing import Any, Self, TypeVar

from pydantic import BaseModel, Field, FiniteFloat, StrictBool, ValidationError, field_validator, model_validator


class Submission(BaseModel):
    @model_validator(mode="before")
    @classmethod
    def _null_means_absent(cls, data: Any) -> Any:
        return {key: value for key, value in data.items() if value is not None} if isinstance(data, dict) else data


T = TypeVar("T", bound=Submission)


def _parsed(form: type[T], entry: Any) -> T | None:
    try:
        return form.model_validate(entry)
    except ValidationError:
        return None


def _well_formed(entries: Any, form: type[Submission], field_for_text: str) -> Any:
    """The entries of a list that fit the form. One that is plain text stands for its main field."""
    if not isinstance(entries, list):
        return entries
    filled = [{field_for_text: entry} if isinstance(entry, str) else entry for entry in entries]
    return [parsed for entry in filled if (parsed := _parsed(form, entry))]


class SpecItem(Submission):
    text: str = ""
    check: str = Field(default="", description="Shell command that exits 0 only if the item is met")
    by_reply: StrictBool = Field(default=False, description="The worker's reply is the deliverable")
    about_sources: StrictBool = Field(default=False, description="It demands that cited sources hold up")


class Spec(Submission):
    """Hand in the spec and the checklist."""

    spec: str
    checklist: list[SpecItem] = []
    protect: list[str] = Field(default=[], description="Globs of files the worker should leave alone")

    @field_validator("checklist", mode="before")
    @classmethod
    def _items(cls, items: Any) -> Any:
        return _well_formed(items, SpecItem, "text")

    @field_validator("protect", mode="before")
    @classmethod
    def _globs(cls, globs: Any) -> Any:
        return [it for it in (globs if isinstance(globs, list) else [globs]) if isinstance(it, str)]


class Tick(Submission):
    item: int = Field(description="The item's number")
    done: StrictBool
    evidence: list[str] = Field(default=[], description="Ids of your looks, such as L2, or paths that you read")
    progress: FiniteFloat | None = Field(default=None, description="A number you measured; higher is better")
    reason: str = ""
    absence: StrictBool = Field(default=False, description="The item demands that something is absent")
    dispute: str = Field(default="", description="Why the spec's check for this item is wrong")

    @field_validator("evidence", mode="before")
    @classmethod
    def _one_citation_is_a_list(cls, evidence: Any) -> Any:
        return [evidence] if isinstance(evidence, str) else evidence


class Choice(Submission):
    label: str
    description: str = ""


class Acceptance(Submission):
    path: str
    reason: str = ""


# The booleans come before the reason: a small judge that argues first talks itself into approving.
class Verdict(Submission):
    """Hand in the verdict."""

    checklist: list[Tick] = []
    met: StrictBool
    reason: str
    need_user: StrictBool = False
    question: str = ""
    options: list[Choice] = []
    only_user: StrictBool = False
    accepted_changes: list[Acceptance] = Field(default=[], description="Only if you were shown flagged changes")

    @field_validator("checklist", mode="before")
    @classmethod
    def _ticks(cls, entries: Any) -> Any:
        if not isinstance(entries, list):
            return entries
        return [tick for place, entry in enumerate(entries, 1) if (tick := _as_tick(entry, place))]

    @field_validator("options", mode="before")
    @classmethod
    def _choices(cls, options: Any) -> Any:
        return _well_formed(options, Choice, "label")

    @field_validator("accepted_changes", mode="before")
    @classmethod
    def _acceptances(cls, acceptances: Any) -> Any:
        return _well_formed(acceptances, Acceptance, "path")

    @model_validator(mode="after")
    def _unmet_has_a_reason(self) -> Self:
        if not (self.met or self.reason.strip() or any(tick.reason.strip() for tick in self.checklist)):
            raise ValueError("`reason` is blank: say what is missing")
        return self


def _as_tick(entry: Any, place: int) -> Tick | None:
    """A boolean is about the item at its place. A malformed entry may have been a doubt, so it counts as one."""
    if isinstance(entry, bool):
        return Tick(item=place, done=entry)
    number = entry.get("item") if isinstance(entry, dict) else None
    doubt = {"item": number, "done": False, "reason": "The judge's entry for it was malformed."}
    return _parsed(Tick, entry) or _parsed(Tick, doubt)
