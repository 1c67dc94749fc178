"""Choosing the learning rate on dev, from short runs that each try one."""

from collections.abc import Callable
from typing import TypeVar

from pydantic import Field

from dmon_kit.common.settings import Count, Rate, TrainingSettings, Values
from dmon_kit.training.system import BuiltIn, Run


class TrialSettings(TrainingSettings):
    """These stay out of a record, which holds the ids of the trials instead."""

    trial_rates: tuple[Rate, ...] | None = Field(None, exclude=True)  # None trains at `learning_rate`
    trial_epochs: Count | None = Field(None, exclude=True)  # None: as many as the run itself


S = TypeVar("S", bound=TrialSettings)


class WithTrials(BuiltIn[S]):
    """A system that tries the profile's rates with one seed, unless the user gives a rate."""

    @classmethod
    def complete(cls, usual: Values, changes: Values) -> Values:
        return usual | changes | ({"trial_rates": None} if "learning_rate" in changes else {})

    @classmethod
    def needs(cls, run: Run, ask: Callable[..., Run]) -> tuple[list[Run], Values]:
        if not (rates := run.settings.trial_rates):
            return [], {}
        epochs = min(run.settings.trial_epochs or run.settings.epochs, run.settings.epochs)
        # Without its test splits a corpus falls into other folds, so a fold's trials are no search runs.
        search = run.search or not run.folds
        trials = [ask(cls.name, seed=0, epochs=epochs, learning_rate=rate, search=search) for rate in rates]
        return trials, {"learning_rate": None, "trials": [trial.id for trial in trials]}

    @classmethod
    def columns(cls, config: Values) -> Values:
        return super().columns(config) | ({"trials": len(config["trials"])} if "trials" in config else {})

    def take_the_best_rate(self) -> None:
        """Take the rate of the trial with the best dev score, and among equal ones the lowest dev loss."""

        def best_epoch(trial: Run) -> tuple[float, float]:
            return max((point["dev_macro_f1"], -point["dev_loss"]) for point in trial.record.curve)

        if self.run and self.run.needs:
            rate = max(self.run.needs, key=best_epoch).settings.learning_rate
            self.settings = self.settings.model_copy(update={"learning_rate": rate})
