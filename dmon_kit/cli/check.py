"""Checking a device: each kind of model trains there as on the CPU, and is resumed and saved."""

import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.modules.module import register_module_forward_pre_hook
from torch.optim.optimizer import register_optimizer_step_pre_hook

from dmon_kit.common.progress import quiet
from dmon_kit.common.settings import MINILM, BackboneSettings
from dmon_kit.data.corpora import load_corpus
from dmon_kit.experiments.runs import Run
from dmon_kit.experiments.systems import absolute, make_run
from dmon_kit.training.backbone import Backbone
from dmon_kit.training.backbone.tokens import tokenize
from dmon_kit.training.hardware import find_device

KINDS: dict[str, dict[str, Any]] = {
    "DMON, pair encoder": {"system": "dmon", "encoder": "pair", "window": 3, "frozen_layers": 0},
    "DMON, unit encoder": {"system": "dmon", "frozen_layers": 1},
    "dmon-plus": {"system": "dmon-plus", "layout": True, "frozen_layers": 1},
    "context-classifier": {"system": "context-classifier", "frozen_layers": 1},
    "biaffine": {"system": "biaffine", "frozen_layers": 1},
    "segmenter": {"system": "segmenter", "frozen_layers": 1},
    "tagger, multi-head attention": {"system": "baseline+error"},
    "tagger, additive attention": {"system": "bilstm+input"},
}
TOLERANCE = 0.02  # of a relative difference. A GPU's convolutions and LSTMs round to ten bits even in fp32


def check(device: str | None = None, backbone: str | None = None) -> Iterator[tuple[str, bool, str]]:
    """Yield each check's name, whether it passed, and what it found. One failure stops no other."""
    place, backbone = str(find_device(device)), absolute(backbone or MINILM)
    checks: dict[str, Callable[[], dict[str, float]]] = {
        name: partial(_differences, place, backbone=backbone, **settings) for name, settings in KINDS.items()
    }
    checks["recomputed activations"] = partial(_recomputation, place, backbone)
    for name, measure in checks.items():
        try:
            with quiet():
                found = measure()
        except Exception as error:
            yield f"{name} on {place}", False, repr(error)
        else:
            words = ", ".join(f"{what} {difference:.1g}" for what, difference in found.items())
            yield f"{name} on {place}", all(d <= TOLERANCE for d in found.values()), f"differences: {words}"


def _differences(device: str, system: str, **settings: Any) -> dict[str, float]:
    """Each is relative, but for the saved model's: that is the share of documents with other answers."""
    with tempfile.TemporaryDirectory() as folder:

        def run(name: str, device: str, **more: Any) -> Run:
            small: dict[str, Any] = {"limit": 3, "epochs": 2, "results": f"{folder}/{name}"}
            return make_run("sample", "demo", system, device=device, **small | settings | more)

        cpu_loss, cpu_gradient = _without_dropout(run("cpu", "cpu", precision="fp32", epochs=1))
        loss, gradient = _without_dropout(run("fp32", device, precision="fp32", epochs=1))
        whole, broken = run("whole", device), run("broken", device)
        whole.keep_model = True
        whole.finish()
        with suppress(KeyboardInterrupt), _before_each_step(lambda _: _interrupt(broken)):
            broken.finish()
        found = {
            "loss": _apart(loss, cpu_loss),
            "gradient": _apart(gradient, cpu_gradient),
            "resumed": _apart(_losses(broken.finish()), _losses(whole)),
        }
        return found | ({"saved": _changed_answers(whole)} if whole.model_folder.exists() else {})


def _without_dropout(run: Run) -> tuple[Tensor, Tensor]:
    """Return a run's losses and its first gradient. Each device would draw another dropout."""
    gradients: list[Tensor] = []

    def switch_off(module: nn.Module, _: Any) -> None:
        for part in module.modules():  # attention reads its dropout's rate without calling it
            if isinstance(part, nn.Dropout):
                part.p = 0.0

    def keep(weights: list[Tensor]) -> None:
        if not gradients:
            gradients.extend(w.grad.cpu().flatten().clone() for w in weights if w.grad is not None)

    with register_module_forward_pre_hook(switch_off), _before_each_step(keep):
        return _losses(run.finish()), torch.cat(gradients)


def _changed_answers(run: Run) -> float:
    docs, recorded = run.load_corpus().splits["test"], run.record.predictions["test"]
    found = map(run.model.predict, docs)
    if run.task == "relations":
        same = [[[k.source, k.target, k.label] for k in doc.links] == recorded[doc.id] for doc in found]
    else:
        same = [[[unit.start, unit.end] for unit in doc.units] == recorded[doc.id] for doc in found]
    return 1 - sum(same) / len(same)


def _recomputation(device: str, name: str) -> dict[str, float]:
    """With dropout, a pass that is computed again must give the gradient of one that is kept."""
    backbone = Backbone.pretrained(BackboneSettings(backbone=name)).to(device).train()
    texts = [doc.text for doc in load_corpus("sample").splits["dev"][:2]]
    gradients = []
    for above in (float("inf"), 0):
        backbone.recompute_above = above
        backbone.zero_grad()
        torch.manual_seed(0)
        torch.cat(backbone(tokenize(backbone.tokenizer, texts, backbone.limit))).pow(3).mean().backward()
        gradients.append(
            torch.cat([w.grad.cpu().flatten() for w in backbone.parameters() if w.grad is not None])
        )
    return {"gradient": _apart(*gradients)}


@contextmanager
def _before_each_step(call: Callable[[list[Tensor]], None]) -> Iterator[None]:
    with register_optimizer_step_pre_hook(
        lambda optimizer, *_: call([weight for group in optimizer.param_groups for weight in group["params"]])
    ):
        yield


def _interrupt(run: Run) -> None:
    if run.checkpoint.exists():
        raise KeyboardInterrupt


def _losses(run: Run) -> Tensor:
    return torch.tensor([[point["loss"], point["dev_loss"]] for point in run.record.curve])


def _apart(found: Tensor, expected: Tensor) -> float:
    return float((found - expected).norm() / expected.norm())
