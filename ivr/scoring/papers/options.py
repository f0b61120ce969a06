"""What `world train --option NAME=VALUE` can choose. A world keeps its options, so nothing else needs them."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from ivr.errors import InputError
from ivr.scoring.arrays import Arrays
from ivr.scoring.papers.features import FeatureType


def _feature_name(name: str) -> str:
    FeatureType.parse(name)
    return name.upper()


def _counts(text: Any) -> Any:
    """A mapping, from "sifr:4 wahid:5"."""
    return dict(entry.partition(":")[::2] for entry in text.replace(",", " ").split()) if type(text) is str else text


Features = Annotated[str, AfterValidator(_feature_name)]
Coefficients = Annotated[int, Field(ge=4, le=24)]
Share = Annotated[float, Field(ge=0, le=1)]
States = Annotated[int, Field(ge=1, le=30)]


class Options(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    @classmethod
    def parse(cls, given: Mapping[str, str]) -> Self:
        if unknown := given.keys() - cls.model_fields.keys():
            raise InputError(f"this system has no option {min(unknown)!r}: choose from {', '.join(cls.model_fields)}")
        try:
            return cls.model_validate({name: value.lower() for name, value in given.items()})
        except ValidationError as error:
            first = error.errors()[0]
            subject = f"the option {first['loc'][0]} is wrong" if first["loc"] else "the options do not go together"
            raise InputError(f"{subject}: {first['msg'].removeprefix('Value error, ')}") from error

    def arrays(self) -> Arrays:
        return {"options": np.array(self.model_dump_json())}

    @classmethod
    def of(cls, arrays: Arrays) -> Self:
        try:
            return cls.model_validate_json(str(arrays["options"]))
        except ValidationError as error:
            raise InputError("the world has options that this release does not know") from error


class DtwOptions(Options):
    features: Features = "MFCC-D-Z"
    coefficients: Coefficients = 12
    references: Annotated[int, Field(ge=1, le=10)] = 3
    others: Annotated[int, Field(ge=2, le=100)] = 12


class HmmOptions(Options):
    features: Features = "MFCC-E-D-Z"
    coefficients: Coefficients = 20
    states: States | Literal["phonemes"] = 4
    phonemes: Annotated[dict[str, States], BeforeValidator(_counts)] = {}
    mixtures: Annotated[int, Field(ge=1, le=128)] = 4
    variances: Literal["fixed", "trained"] = "fixed"
    floor: Annotated[float, Field(gt=0, le=1)] = 0.25
    rounds: Annotated[int, Field(ge=1, le=20)] = 1
    relevance: Annotated[float, Field(ge=0, le=100)] = 4
    cohort: Annotated[int, Field(ge=0, le=50)] = 0
    conditions: Literal["none", "noise", "network"] = "none"
    separate: Literal["world", "client", "both"] = "world"

    @property
    def sub_words(self) -> bool:
        return self.states == "phonemes"

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.phonemes and not self.sub_words:
            raise ValueError("phonemes needs states=phonemes")
        if self.conditions == "none" and self.separate != "world":
            raise ValueError("separate needs conditions=noise or conditions=network")
        if self.conditions != "none" and self.cohort:
            raise ValueError("a cohort cannot be split by conditions")
        return self


class NodesOptions(Options):
    alpha: Share = 0.3
    beta: Share = 0.7
    covariance: Literal["full", "none"] = "full"
    skip: Annotated[int, Field(ge=3, le=16)] = 8
    others: Annotated[int, Field(ge=2, le=200)] = 56
