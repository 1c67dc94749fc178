"""What every kind of settings shares. Imports no torch, so that records can be found without it."""

from typing import Annotated, Any, ClassVar, Literal, Self, get_args

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError

from dmon_kit.common.errors import InputError, unknown

MINILM = "sentence-transformers/all-MiniLM-L6-v2"
BERT = "google-bert/bert-base-uncased"
WORKER = "DMON_WORKER"  # in the environment of a sweep's worker: its number
THRESHOLDS = (0.5, 0.45, 0.4, 0.6, 0.35, 0.3, 0.7, 0.25, 0.2, 0.15, 0.1)  # tried on dev; the first wins a tie

Values = dict[str, Any]  # settings by name
Flag = Annotated[bool | None, AfterValidator(lambda on: on or None)]  # False is None, and so the same run
Count = Annotated[int, Field(gt=0)]
Whole = Annotated[int, Field(ge=0)]
Rate = Annotated[float, Field(gt=0)]
NonNegative = Annotated[float, Field(ge=0)]
Share = Annotated[float, Field(ge=0, lt=1)]


class Parameters(BaseModel):
    """Checked values that a user gives by name. A wrong one raises an `InputError`."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    def __init__(self, /, **values: Any) -> None:
        if stray := [name for name in values if name not in type(self).model_fields]:
            raise unknown("parameter", stray[0], type(self).model_fields)
        try:
            super().__init__(**values)
        except ValidationError as error:
            raise InputError(explain(error)) from None


class Settings(BaseModel):
    """Inputs that determine a result.

    Settings that are None stay out of a run's id. Give a new setting the default None, meaning
    "as before", and earlier records remain valid.
    """

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    # Part of every run id. Raise it in a subclass when the same settings start to give other results.
    revision: ClassVar[int] = 1

    seed: Annotated[int, Field(ge=0, lt=2**32)] = 0

    @classmethod
    def checked(cls, **values: Any) -> Self:
        """Build settings from a user's values, or raise an `InputError` that names the wrong one."""
        if stray := [name for name in values if name not in cls.model_fields]:
            raise unknown("setting", stray[0], cls.model_fields)
        for name, value in values.items():  # as a table of scores, or YAML, spells None
            optional = type(None) in get_args(cls.model_fields[name].annotation)
            values[name] = None if optional and isinstance(value, str) and value.lower() == "none" else value
        try:
            return cls(**values)
        except ValidationError as error:
            raise InputError(explain(error)) from None


class TrainingSettings(Settings):
    """The settings of the training loop. The defaults are the DMON paper's, where it gives one."""

    epochs: Count = 10  # the paper names none; the best one is chosen on dev
    patience: Count | None = None  # stop after this many epochs without a better dev score
    batch_size: Count = 1  # documents a step
    learning_rate: Rate = 2e-5
    backbone_learning_rate: Rate | None = None  # None: the same as the rest
    warmup: Share = 0.0  # the share of steps over which the rate rises, before it falls to 0
    weight_decay: NonNegative = 0.01
    clip: Rate | None = None  # the largest norm of a gradient
    precision: Literal["auto", "fp32", "bf16", "fp16"] = "auto"  # auto: see hardware.resolve_precision


class BackboneSettings(TrainingSettings):
    """The settings of a model that fine-tunes a Hugging Face encoder."""

    backbone: str = MINILM  # a name on the Hugging Face hub, or a folder
    backbone_revision: str | None = None  # a commit on the hub; None takes the newest
    start: str | None = None  # the folder of a saved model, whose weights the training begins with
    max_tokens: Annotated[int, Field(ge=8)] = 128  # of a pair or unit (cut), or of a window (never cut)
    frozen_layers: Annotated[int, Field(ge=0)] = 0  # lower layers left as they are, embeddings included
    freeze_embeddings: bool = False  # the word table is half of MiniLM, and its update a tenth of a step
    attention_dropout: bool = True  # drawing its masks takes a CPU a sixth of a step


def short(backbone: str) -> str:
    """Return a model's name without its publisher's."""
    return backbone.rpartition("/")[2]


def explain(error: ValidationError) -> str:
    """Return a validation error as one sentence for each wrong value."""
    sentences = []
    for problem in error.errors()[:5]:
        if isinstance(whole := problem.get("ctx", {}).get("error"), InputError):  # it says all that is safe
            sentences.append(str(whole))
            continue
        name = ".".join(map(str, problem["loc"]))
        value = "" if problem["type"] == "missing" else f" = {problem['input']!r:.60}"
        message = problem["msg"].removeprefix("Value error, ")
        sentences.append(f"{name}{value}: {message}." if name else f"{message}.")
    return " ".join(sentences)
