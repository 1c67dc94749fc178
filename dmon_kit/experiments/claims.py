"""The claims in `claims.toml`, each set against the records: one effect, one interval and one verdict."""

import json
import tomllib
from functools import cache, partial
from pathlib import Path

import numpy as np
import pandas as pd

from dmon_kit.baselines.llm.settings import OPENAI
from dmon_kit.common.errors import InputError
from dmon_kit.common.settings import Values, short
from dmon_kit.experiments import published
from dmon_kit.experiments.labels import spelt
from dmon_kit.experiments.results import record_of, reported
from dmon_kit.experiments.statistics import NEGLIGIBLE, Effect, contrasts, effect
from dmon_kit.experiments.studies import Study

DATA = tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8"))
SHORTFALL = 5.0  # points: by how much more than DMON a fair opponent may miss its published score
SEEDS = 3  # what a model needs before a claim prefers it
LENGTH = ("epochs", "patience", "learning_rate", "trials")  # a trial names its rate, and a run its trials
NO_RECORDS: Values = {"outcome": "not tested", "reasons": [], "basis": "no records", "merit": (False,)}
COLUMNS = ["section", "claim", "model", "comparison", "published", *Effect._fields[:5]]
COLUMNS += ["verdict", "reasons", "basis", "first_score", "gain", "note", "profile", "changed"]


def judge_claims(study: Study) -> pd.DataFrame:
    """Return a row for each claim, model and `comparison`, which is a test set or the "mean" over those.

    One row of each claim has a `verdict`: the mean with the model that it rests on. Nothing is trained.
    """
    changes = (study.settings or {}) | ({"folds": study.folds} if study.folds else {})
    changed = ", ".join(f"{name} {short(spelt(value))}" for name, value in changes.items())
    about = DATA["defaults"] | {"profile": study.profile, "changed": changed and f" Changed: {changed}."}
    judge, lines = Judge(study), []
    for section, claims in DATA["claims"].items():
        for title, given in claims.items():
            claim = about | given | {"section": section, "claim": title}
            tests = [judge.test(claim, model) for model in DATA["models"][claim["task"]]]
            tests = list({test[0].get("model"): test for test in tests}.values())
            tests.sort(key=lambda test: test[0]["merit"], reverse=True)  # equal ones keep the models' order
            chosen, *others = (claim | line for test in tests for line in test)
            if chosen["reasons"]:  # the reader also wants to know why no other model will do
                chosen["reasons"] = list(dict.fromkeys(why for mean, *_ in tests for why in mean["reasons"]))
            lines += [chosen | {"verdict": chosen["outcome"]}, *others]
    return pd.DataFrame(lines, columns=COLUMNS).dropna(how="all", subset=["verdict", "difference"])


def verdict(found: Effect, theirs: float, *, helps: bool = True) -> str:
    """Set an interval against the published effect, or against 0 alone where none is published."""
    plain = found.verdict(helps=helps)
    if np.isnan(theirs) or not found.decidable:
        return plain
    if not helps:
        return {"supported": "reproduced", "contradicted": "not reproduced"}.get(plain, plain)
    if found.low > max(theirs, 0):
        return "reproduced, larger"
    if found.low > 0:
        return "reproduced" if found.high >= theirs else "smaller than published"
    if found.high < 0:
        return "not reproduced, reversed"
    return "not reproduced" if found.high < theirs else "not decided"


class Judge:
    """Finds the runs on each side of a claim among a study's records, and whether that side is fair."""

    def __init__(self, study: Study) -> None:
        self.study = study
        sweep = partial(study.sweep, train=False, every_seed=True)
        self.sweep = cache(lambda asked: sweep(variants={"": json.loads(asked)}))
        self.recorded = cache(lambda system, search: _runs(study.recorded(system, search=search)))

    def test(self, claim: Values, model: Values) -> list[Values]:
        """Return the claim's mean on one model, then each comparison in it that has records."""
        if "backbone" in model and (self.study.settings or self.study.profile != model["profile"]):
            return [NO_RECORDS]
        parts, lines, reasons, sides, wanted = [], [], [], [], []
        given = zip(np.atleast_1d(claim["a"]), np.atleast_1d(claim["b"]), strict=True)
        for pair in [(a | more, b | more) for a, b in given for more in claim["across"]]:
            try:
                (a, theirs_a), (b, theirs_b) = (self.side(changes, model, claim) for changes in pair)
            except InputError:  # this model cannot take the study's settings, such as another's `pooling`
                if self.study.settings:
                    return [NO_RECORDS]
                raise
            theirs = (theirs_a - theirs_b).reindex(theirs_a.index)
            theirs = theirs.dropna() if theirs.notna().any() else theirs  # where the paper reports it
            wanted += list(theirs)
            subset = "llm" in set(b.system)  # it is asked about a seeded subset of the documents, for cost
            a = a[a.test_set.isin(theirs.index)]
            for name, part in contrasts(a, b, claim["score"], shared_documents=subset).items():
                first, second = (rows[rows.test_set == name] for rows in (a, b))
                reasons += [*self.still_rising(first), *self.still_rising(second)]
                sides += [first.iloc[0], second.iloc[0]]
                line = effect([part])._asdict() | {"published": theirs[name], "comparison": name}
                if claim["task"] == "segmentation":
                    line["comparison"] = f"{sides[-2].variant} less {sides[-1].variant}"
                lines.append(line | {"first_score": part.score(part.a.counts.sum(1)).mean()})
                parts.append(part)
        if not parts:
            return [NO_RECORDS | {"published": np.mean(wanted)}]
        found, paper = effect(parts), float(pd.DataFrame(lines).published.mean())
        dmon = [side.config for side in sides if side.system == "dmon"]
        if dmon and sides[1].system != "dmon" and (excess := found.difference - paper) > SHORTFALL:
            ours, other = (side.variant for side in sides[:2])
            reasons.append(f"{other}: it is {excess:.1f} further below its paper than {ours}.")
        mean: Values = found._asdict() | {"published": paper, "reasons": sorted(set(reasons))}
        mean["outcome"] = "not tested" if reasons else verdict(found, paper, helps=claim["helps"])
        mean["merit"] = (True, len(parts) > len(wanted) / 2 and found.seeds >= SEEDS, not reasons)
        backbones = " and ".join(dict.fromkeys(short(config["backbone"]) for config in dmon))
        name = model.get("name") or f"{dmon[0]['encoder']} encoder on {backbones}"
        mean["basis"] = f"{name}, {found.seeds} seed{'s' if found.seeds > 1 else ''}"
        mean["basis"] += f", {len(parts)} of {len(wanted)} comparisons" if len(parts) < len(wanted) else ""
        return [{"model": name, "comparison": "mean"} | line for line in [mean, *lines]]

    def side(self, changes: Values, model: Values, claim: Values) -> tuple[pd.DataFrame, pd.Series]:
        """Return a side's finished runs, and its published score on each of the study's test sets."""
        system, asked = changes.get("system", "dmon"), {k: v for k, v in changes.items() if k != "answers"}
        if system == "llm":  # of several runs, the one that was asked about the most documents
            rows = _runs(gpt35_rows(self.study.recorded("llm"))).sort_values("documents", kind="stable")
            return rows.drop_duplicates("test_set", keep="last"), published.macro_f1("GPT-3.5")
        if "encoder" in model and system in ("dmon", "pair-classifier"):
            asked["encoder"] = model["encoder"]
        if asked.get("embedding") in model:
            asked["embedding"] = model[asked["embedding"]]
        planned = reported(self.sweep(json.dumps(asked)))
        as_printed = {name: changes[name] for name in ("answers", "embedding") if name in changes}
        paper = published.counterparts(planned.iloc[:1].assign(**as_printed).iloc[0])
        theirs = paper.groupby("test_set")[claim.get("published_score", claim["score"])].first()

        if "backbone" in model:  # each corpus takes the recorded settings that did best on dev
            others, seeds = self.recorded(system, False), self.study.own_seeds or np.inf
            others = others[others.test_set.isin(planned.test_set) & (others.seed < seeds)]
            kind = (published.DMON if system == "dmon" else {}) | asked | {"backbone": model["backbone"]}
            kind |= dict.fromkeys(["system", "answers", "limit"])
            rows = others.loc[[all(spelt(c.get(k)) == spelt(kind[k]) for k in kind) for c in others.config]]
            rows = rows.assign(dev=rows.groupby("setting").dev.transform("mean"))
            rows = rows[rows.setting.isin(rows.loc[rows.groupby("corpus").dev.idxmax()].setting)]
        else:
            rows = _runs(planned)
        rows = rows[rows.groupby(["test_set", "seed"]).run.transform("size") == (self.study.folds or 1)]
        rows["variant"] = rows.groupby("test_set").variant.transform("first")  # however it was asked for
        rows["answers"] = changes.get("answers", "vote")
        return rows, (theirs if claim["gain"] else theirs[:0]).reindex(planned.test_set.unique())

    def still_rising(self, rows: pd.DataFrame) -> list[str]:
        """Give a reason if the longest recorded training of these runs gains over a point on dev."""
        first = rows.iloc[0]
        same = pd.concat([self.recorded(first.system, search) for search in (True, False)])
        longer = same[(same.recipe == first.recipe) & (same.epochs > first.epochs)]
        longest = longer[longer.epochs == longer.epochs.max()].drop_duplicates("run")
        if (gain := longest.dev.mean() - rows.dev.mean()) > NEGLIGIBLE:
            epochs = (
                f"from {first.epochs:.0f} to {longest.epochs.max():.0f} epochs (longer runs: {len(longest)})"
            )
            return [f"{first.variant}: on {first.corpus}, dev rises by {gain:.1f} {epochs}."]
        return []


def gpt35_rows(scores: pd.DataFrame) -> pd.DataFrame:
    """Return the rows of the runs that OpenAI itself says a GPT-3.5 model answered."""
    rows = scores.dropna(subset="macro_f1")
    records = [record_of(row) for row in rows.itertuples()]
    served = [r.found.get("served_as") if r.config.get("server") == OPENAI else None for r in records]
    return rows.loc[[all(name.startswith("gpt-3.5") for name in names or ["unknown"]) for names in served]]


def _runs(scores: pd.DataFrame) -> pd.DataFrame:
    """Return the finished rows. Seeds of one run share a `setting`, and its longer runs a `recipe`."""
    kept = ["run", "record", "system", "variant", "profile", "corpus", "split", "test_set", "seed", "fold"]
    rows = scores.filter([*kept, "answers", "macro_f1"]).dropna(subset="macro_f1")
    facts = []
    for row in rows.itertuples():
        record = record_of(row)
        config = {k: v for k, v in record.config.items() if k not in ("seed", "fold") and v is not None}
        recipe = {k: v for k, v in config.items() if k not in LENGTH}
        keys = [json.dumps([record.data, record.revision, one], sort_keys=True) for one in (config, recipe)]
        dev, documents = record.metrics.get("dev", {}).get("macro_f1"), len(record.counts[row.split])
        facts.append([config, *keys, config.get("epochs"), dev, documents if record.final else 0])
    more = pd.DataFrame(facts, rows.index, ["config", "setting", "recipe", "epochs", "dev", "documents"])
    return rows.join(more.astype({"epochs": float, "dev": float}))
