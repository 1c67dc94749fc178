"""The runs behind "Is It Worth the Attention?", the recommended segmenter, and the whole chain."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any, get_args

from pydantic import field_validator

from dmon_kit.corpora import load_corpus
from dmon_kit.errors import unknown
from dmon_kit.experiments.jobs import Job, absolute
from dmon_kit.experiments.profiles import Profile, Values, get_profile
from dmon_kit.experiments.runs import make_job
from dmon_kit.experiments.segmentation_jobs import ChainJob, TaggerJob, UntrainedJob
from dmon_kit.experiments.segmentation_profiles import BERT, SEGMENTER, learning_rates, segmentation_profile
from dmon_kit.experiments.study import Row, Study, jobs_of
from dmon_kit.relations.settings import RelationSettings
from dmon_kit.segmentation.settings import Architecture, Embedding, SegmenterSettings, TaggerSettings
from dmon_kit.settings import Settings

ARCHITECTURES: tuple[Architecture, ...] = get_args(Architecture)
EMBEDDINGS: tuple[Embedding, ...] = get_args(Embedding)
UNTRAINED = {
    "all-inside": 'Every word "I"',
    "most-frequent-tag": "Most frequent tag",
    "sentences": "Sentences",
}
LINKER = "dmon-plus"


class SegmentationStudy(Study):
    """A study of one corpus. Each of its `settings` goes to every model that has a setting of that name."""

    embeddings: tuple[Embedding, ...] | None = None  # the ones to train on; None takes the profile's
    accept_terms: bool = False

    @field_validator("embeddings", mode="before")
    @classmethod
    def _from_text(cls, value: Any) -> Any:
        return value.replace(",", " ").split() if isinstance(value, str) else value

    @field_validator("settings")
    @classmethod
    def _known_settings(cls, values: Values | None) -> Values | None:
        names = {
            name
            for kind in (TaggerSettings, SegmenterSettings, RelationSettings)
            for name in kind.model_fields
        }
        names -= {"seed", "architecture", "embedding"}  # the study varies these itself
        if stray := sorted(set(values or {}) - names):
            raise unknown("setting", stray[0], sorted(names))
        return values

    @property
    def recipe(self) -> Profile:
        return replace(get_profile(self.profile), corpora=(segmentation_profile(self.profile).corpus,))

    def run(self, rows: Iterable[Row]) -> None:
        """Fetch the corpus if a run needs it, which is when its terms matter, and then train."""
        rows = list(rows)
        if self.train and not all(job.path.exists() for job in jobs_of(rows)):
            load_corpus(self.corpora[0], accept_terms=self.accept_terms)
        super().run(rows)


def as_segmentation(study: Study) -> SegmentationStudy:
    """Let any study ask for these rows, with "all" standing for the profile's segmentation corpus."""
    if isinstance(study, SegmentationStudy):
        return study
    return SegmentationStudy(**study.model_dump(include=set(Study.model_fields)))


def rows(study: Study) -> list[Row]:
    """Return every run, each after those that it builds on."""
    study = as_segmentation(study)
    taggers = tagger_rows(study).values()
    return [
        *untrained_rows(study).values(),
        segmenter_row(study),
        *search_rows(study),
        *taggers,
        chain_row(study),
    ]


def untrained_rows(study: SegmentationStudy) -> dict[str, Row]:
    """Return the two floors and the sentence splitter, by system."""
    return {
        system: _row(study, name, [UntrainedJob(system=system, settings=Settings(), **_place(study))])
        for system, name in UNTRAINED.items()
    }


def segmenter_row(study: SegmentationStudy) -> Row:
    return _row(study, "Recommended segmenter", _seeds(study, SEGMENTER, SegmenterSettings))


def chain_row(study: SegmentationStudy) -> Row:
    """Pair each seed's segmenter with the recommended relation model of the same seed."""
    pairs = zip(
        _seeds(study, SEGMENTER, SegmenterSettings), _seeds(study, LINKER, RelationSettings), strict=True
    )
    jobs = [
        ChainJob(
            system="chain", settings=Settings(seed=seed), segmenter=segmenter, linker=linker, **_place(study)
        )
        for seed, (segmenter, linker) in enumerate(pairs)
    ]
    return _row(study, f"Recommended segmenter, then {LINKER}", jobs)


def tagger_rows(study: SegmentationStudy) -> dict[tuple[Architecture, Embedding], Row]:
    """Return the cells of Table 1. Those of an embedding that the study does not train on are optional."""
    recipe, cells = segmentation_profile(study.profile), {}
    for embedding in EMBEDDINGS:
        for architecture in ARCHITECTURES:
            first = _tagger_job(study, architecture, embedding)
            once = study.seeds is None and (architecture, embedding) in recipe.one_seed
            jobs = [_varied(first, seed=seed) for seed in ([0] if once else study.seed_range)]
            row = _row(study, f"{architecture}, {embedding_name(first.settings)}", jobs)
            optional = embedding not in (study.embeddings or recipe.embeddings)
            cells[architecture, embedding] = replace(row, optional=optional)
    return cells


def search_rows(study: SegmentationStudy) -> list[Row]:
    """Return the trials of learning rates, which score dev only."""
    return [
        replace(
            _row(study, f"{row.name}, rate {trial.settings.learning_rate:g}", [trial]), optional=row.optional
        )
        for row in tagger_rows(study).values()
        for trial in first_job(row).trials
    ]


def comparisons(study: Study) -> list[tuple[str, Row, Row]]:
    """Return the paper's claims of the form "X does not help": the claim, the row with X, the row without."""
    study = as_segmentation(study)
    cells: dict[tuple[str, str], Row] = {cell: row for cell, row in tagger_rows(study).items() if in_use(row)}
    static = "glove" if any(embedding == "glove" for _, embedding in cells) else "bert-input"
    claims = []
    for (architecture, embedding), row in cells.items():
        plain = architecture.partition("+")[0]
        if plain != architecture and (other := cells.get((plain, embedding))):
            claims.append((f"Attention does not help ({row.name})", row, other))
    for (architecture, embedding), row in cells.items():
        if embedding in ("bert", "flair") and (other := cells.get((architecture, static))):
            against = embedding_name(first_job(other).settings)
            claims.append((f"Contextual embeddings do not help ({row.name} against {against})", row, other))
    return claims


def embedding_name(settings: TaggerSettings) -> str:
    """Name an embedding by what it is: only the paper's own encoder is called BERT."""
    encoder = "BERT" if settings.backbone == BERT else str(settings.backbone).split("/")[-1]
    names = {"glove": "GloVe", "flair": "Flair", "bert": encoder, "bert-input": f"{encoder} input vectors"}
    return names[settings.embedding]


def first_job(row: Row) -> Any:
    return next(iter(row.jobs.values()))[0]


def in_use(row: Row) -> bool:
    """Whether the study trains `row`, or has records of it."""
    return not row.optional or any(map(row.records, row.jobs))


def _tagger_job(study: SegmentationStudy, architecture: Architecture, embedding: Embedding) -> TaggerJob:
    """Return one cell's first seed, with its trials unless the profile or the user fixes the rate."""
    recipe, changes = segmentation_profile(study.profile), _changes(study, TaggerSettings)
    settings = recipe.tagger_settings(architecture, embedding, **changes)
    job = TaggerJob(system=architecture, settings=settings, **_place(study))
    if recipe.search_epochs is None or "learning_rate" in changes:
        return job
    short = _varied(replace(job, search=True), epochs=min(recipe.search_epochs, settings.epochs))
    return replace(
        job, trials=tuple(_varied(short, learning_rate=rate) for rate in learning_rates(architecture))
    )


def _varied(job: TaggerJob, **changes: Any) -> TaggerJob:
    return replace(job, settings=job.settings.model_copy(update=changes))


def _seeds(study: SegmentationStudy, system: str, kind: type[Settings]) -> list[Job[Any]]:
    changes: Values = _changes(study, kind) | {"results": study.results}
    corpus = study.source(study.corpora[0])
    return [make_job(corpus, study.profile, system, seed=seed, **changes) for seed in study.seed_range]


def _changes(study: SegmentationStudy, kind: type[Settings]) -> Values:
    files = ("backbone", "glove", "flair_forward", "flair_backward")
    given = {name: value for name, value in (study.settings or {}).items() if name in kind.model_fields}
    return given | {name: absolute(str(given[name])) for name in files if name in given}


def _place(study: SegmentationStudy) -> Values:
    return {"corpus": study.source(study.corpora[0]), "profile": study.profile, "results": study.folder}


def _row(study: SegmentationStudy, name: str, jobs: Iterable[Job[Any]]) -> Row:
    return Row(name, {study.corpora[0]: list(jobs)})
