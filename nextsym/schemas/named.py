"""What the service's named models take and give."""

from dataclasses import dataclass
from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import Field, create_model

from nextsym.schemas.real_requests import RealPredictRequest, RealScoreRequest
from nextsym.schemas.requests import DataRequest, PredictRequest, ScoreRequest
from nextsym.schemas.results import Answer
from nextsym.schemas.specs import AnySpec, Strict
from nextsym.schemas.validation import from_json


class NamedModel(Answer):
    """A model that the service holds under a name."""

    kind: Literal["named_model"]
    name: str
    revision: int = Field(description="1 when it is new. Each update or replacement adds 1.")
    model: Annotated[AnySpec, Field(discriminator="type")]
    seed: int
    # Generated Python clients cannot read a union of a boolean and a constant.
    ends: bool | str = Field(description="true, false or `auto`.")
    observations: int = Field(description="How many it has learned, missing ones included.")
    runs: int = Field(description="How many runs they came in.")
    stored_bytes: int = Field(description="What it takes of the budget for models.")
    created: datetime = Field(description="When it was created or last replaced.")
    updated: datetime


class NamedModels(Answer):
    """All the models of a key."""

    models: list[NamedModel] = Field(description="In order of their names.")


@dataclass(frozen=True, slots=True)
class Lesson:
    """A body that teaches a model. It has some of the fields of the request that does the work."""

    body: type[Strict]
    request: type[DataRequest]

    @classmethod
    def of(cls, name: str, about: str, request: type[DataRequest], names: str) -> "Lesson":
        fields: Any = {
            n: (f.annotation, f) for n in names.split() if (f := request.model_fields[n])
        }
        return cls(create_model(name, __base__=Strict, __doc__=about, **fields), request)

    def read(self, text: bytes) -> DataRequest:
        body = from_json(self.body, text)
        given = {name: getattr(body, name) for name in body.model_fields_set}
        return self.request.model_validate(given | {"keep": True})


UPLOAD = "upload_model"
CREATIONS = {
    "create_model": Lesson.of(
        "CreateModelRequest",
        "The symbols that a model first learns, and its settings.",
        PredictRequest,
        "history sequence alphabet model seed ends",
    ),
    "create_real_model": Lesson.of(
        "CreateRealModelRequest",
        "The real values that a model first learns, and its settings.",
        RealPredictRequest,
        "history sequence states variance period seed",
    ),
}
UPDATES = {
    "update_model": Lesson.of(
        "UpdateModelRequest",
        "More runs and then more symbols. The latter are scored as they are learned.",
        ScoreRequest,
        "history sequence new_run per_symbol finished",
    ),
    "update_real_model": Lesson.of(
        "UpdateRealModelRequest",
        "More runs and then more values. The latter are scored as they are learned.",
        RealScoreRequest,
        "history sequence new_run",
    ),
}
LESSONS = CREATIONS | UPDATES
