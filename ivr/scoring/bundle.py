"""`models/bundle.json`: every number that was fitted to the shipped models, bound to them by digest.

A threshold means nothing beside another network, so a file that does not match stops the service from starting.
"""

from pathlib import Path
from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, ValidationError

from ivr import shipped
from ivr.errors import InputError
from ivr.scoring.arrays import digest

BUNDLE_FILE, NETWORK_FILE, UBM_FOLDER = "bundle.json", "embedding.onnx", "worlds/universal"
BACKGROUND_FILE = "background.npy"
_MODEL_FILES = (NETWORK_FILE, BACKGROUND_FILE, f"{UBM_FOLDER}/arrays.npz")
_REMEDY = "Install Voicelatch again; or, if you have trained new models, run `make calibration`."


class _Numbers(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class BackEnd(_Numbers):
    """How hard each kind of variation is shrunk, as its total variance over that of one plain direction."""

    within: float = 100
    between: float = 15
    pooling: float = 1
    """The weight of a speaker's other words beside the same word's."""
    prior_rows: int = 1000
    """Variation within speakers that was measured on `n` rows is trusted to n / (n + this)."""


class FusionNumbers(_Numbers):
    same_person: float
    """A cohort speaker with this cosine to the claimed one is taken for a second enrolment of theirs."""
    unenrolled_weight: float
    """Of a word that the enrolment lacks, which only text-independent extractors can judge."""
    unenrolled_gain: float
    """Times the network's cosine, it stands in for the cosines of the others."""
    unenrolled_typical: float


class DecisionNumbers(_Numbers):
    """Log-likelihood ratios."""

    slack: float
    early_caution: float
    mismatch: float
    hopeless: float
    match: float
    free_speech_match: float
    """Above all that music, noise and our own prompts were seen to score: free speech has no word check."""
    learning_margin: float
    """How far past the default level's threshold a call must be for its answers to become references."""
    learning_margin_alone: float
    """Shared among the site's users: a small site is the worse at refusing a like voice, and must not learn it."""


class WordNumbers(_Numbers):
    """A word whose log-likelihood a frame, against the best other word's, is under these was not said."""

    hmm_wrong_below: float
    template_wrong_below: float


class TakeNumbers(_Numbers):
    """A multinomial logistic regression: each reason's log odds against a good take (`benchmarks/takes.py --fit`)."""

    weights: dict[str, tuple[float, ...]]
    spoiled_above: float


class GoatNumbers(_Numbers):
    likely_above: float
    """About one speaker in ten reaches this (`benchmarks/goats.py`)."""
    risk_a_decibel: float


class IdWordNumbers(_Numbers):
    voice_weight: float
    somebody_above: float
    """The least likeness at which a caller is taken for an ID word's owner. Lenient: tomorrow's channel differs."""
    confusable_above: float
    """As alike as one person's takes on two occasions."""
    another_word_below: float
    another_word_gap: float


class LikenessNumbers(_Numbers):
    """Cosines of the network's vectors (`benchmarks/likeness.py --fit`)."""

    same_caller: float
    listed: float
    same_enrolment: float


class ListeningNumbers(_Numbers):
    """Log-likelihood ratios of free speech (`benchmarks/overhearing.py --fit`)."""

    likely_above: float
    somebody_else_below: float
    continuity: tuple[float, ...]
    """The weights of `Continuity.terms`."""
    changed_below: float


class Bundle(_Numbers):
    format: Literal[1]
    digests: dict[str, str]
    """Of the model files, and of this one's numbers."""
    back_ends: dict[str, BackEnd]
    """By an extractor's name, or by one of its spaces."""
    fusion: FusionNumbers
    calibration: dict[str, dict[str, float]]
    """Weights, by kind of trial and term."""
    decision: DecisionNumbers
    words: WordNumbers
    replay_above: float
    takes: TakeNumbers
    goats: GoatNumbers
    id_words: IdWordNumbers
    likeness: LikenessNumbers
    listening: ListeningNumbers

    @classmethod
    def unchecked(cls, folder: Path) -> Self:
        """For fitting the numbers to new models."""
        try:
            return cls.model_validate_json(_contents(folder / BUNDLE_FILE))
        except ValidationError as error:
            first = error.errors()[0]
            where = ".".join(map(str, first["loc"]))
            raise InputError(f"{folder / BUNDLE_FILE} is damaged: {where}: {first['msg']}") from error

    @classmethod
    def load(cls, folder: Path) -> Self:
        loaded = cls.unchecked(folder)
        for name, found in loaded._digests_in(folder).items():
            if loaded.digests.get(name) != found:
                raise InputError(f"{folder / name} has changed since the security levels were calibrated. {_REMEDY}")
        return loaded

    def save(self, path: Path, models: Path = shipped.MODELS) -> None:
        """Declares that these numbers belong to the files in `models`."""
        bound = self.model_copy(update={"digests": self._digests_in(models)})
        try:
            path.write_text(bound.model_dump_json(indent=1) + "\n", "utf-8")
        except OSError as error:
            raise InputError(f"cannot write {path}: {error.strerror}") from error

    def _digests_in(self, folder: Path) -> dict[str, str]:
        files = {name: digest(_contents(folder / name)) for name in _MODEL_FILES}
        return files | {BUNDLE_FILE: digest(self.model_dump_json(exclude={"digests"}))}


def _contents(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}. {_REMEDY}") from error


_in_use: list[Bundle] = []


def bundle() -> Bundle:
    if not _in_use:
        _in_use.append(Bundle.load(shipped.MODELS))
    return _in_use[0]


def begin_refitting() -> Bundle:
    """Only for a process that fits the numbers to new models, and judges no caller."""
    _in_use[:] = [Bundle.unchecked(shipped.MODELS)]
    return _in_use[0]
