"""What the refiner and the judge hand in, checked at the trust boundary."""

from typing import Any, Self

from pydantic import BaseModel, Field, FiniteFloat, StrictBool, field_validator, model_validator


class Submission(BaseModel):
    @model_validator(mode="before")
    @classmethod
    def _null_means_absent(cls, data: Any) -> Any:
        return {key: value for key, value in data.items() if value is not None} if isinstance(data, dict) else data


class SpecItem(Submission):
    text: str = ""
    check: str = Field(default="", description="Shell command that exits 0 only if the item is met")
    by_reply: StrictBool = Field(default=False, description="The worker's reply is the deliverable")


class Spec(Submission):
    """Hand in the spec and the checklist."""

    spec: str
    checklist: list[SpecItem] = []
    protect: list[str] = Field(default=[], description="Globs of files the worker should leave alone")

    @field_validator("checklist", mode="before")
    @classmethod
    def _strings_are_items(cls, items: Any) -> Any:
        return [{"text": it} if isinstance(it, str) else it for it in items] if isinstance(items, list) else items


class Tick(Submission):
    item: int = Field(description="The item's number")
    done: StrictBool
    evidence: list[str] = Field(
        default=[], description="Paths, commands, patterns, URLs or call ids that you looked at"
    )
    progress: FiniteFloat | None = Field(default=None, description="A number you measured; higher is better")
    reason: str = ""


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
    accepted_changes: list[Acceptance] = []

    @field_validator("options", mode="before")
    @classmethod
    def _strings_are_labels(cls, options: Any) -> Any:
        return (
            [{"label": it} if isinstance(it, str) else it for it in options] if isinstance(options, list) else options
        )

    @model_validator(mode="after")
    def _unmet_has_a_reason(self) -> Self:
        if not (self.met or self.reason.strip() or any(tick.reason.strip() for tick in self.checklist)):
            raise ValueError("`reason` is blank: say what is missing")
        return self
