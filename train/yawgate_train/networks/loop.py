"""The training loop: resumable, and replayed as one CUDA graph on a GPU."""

import logging
import pickle
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor, nn

from yawgate.errors import InputError
from yawgate.io.files import write_atomically

from ..progress import show_progress
from .optimizer import Optimizer

logger = logging.getLogger(__name__)

CHECKPOINT_INTERVAL_STEPS = 1000
_WARMUP_STEPS = 100
_GRAPH_WARMUP_STEPS = 3
"""Run before the capture, so that cuDNN has chosen its kernels and AdamW has its state."""

LossFunction = Callable[[], dict[str, Tensor]]


@dataclass(frozen=True)
class Schedule:
    """Training ends after `steps` or after `seconds`, whichever comes first."""

    steps: int
    seconds: float
    learning_rate: float

    def get_progress(self, step: int, elapsed_s: float) -> float:
        return max(step / self.steps, elapsed_s / self.seconds)

    def get_learning_rate(self, step: int, elapsed_s: float) -> float:
        decay = 1.25 * (1 - self.get_progress(step, elapsed_s)) + 0.002
        return self.learning_rate * min((step + 1) / _WARMUP_STEPS, 1, decay)


def train_module(
    module: nn.Module,
    compute_losses: LossFunction,
    schedule: Schedule,
    checkpoint_path: Path,
    fingerprint: str,
) -> int:
    """Train `module` in place, from `checkpoint_path` if that exists. Return the step count.

    Raises:
        InputError: The checkpoint is damaged, or was saved under another `fingerprint`.
    """
    optimizer, fingerprint = Optimizer(module), f"{fingerprint}, {schedule}"
    step, elapsed_s = 0, 0.0
    if checkpoint_path.exists():
        step, elapsed_s = _load_checkpoint(checkpoint_path, fingerprint, module, optimizer)

    def run_step() -> dict[str, Tensor]:
        module.zero_grad()
        losses = compute_losses()
        torch.stack(list(losses.values())).sum().backward()
        optimizer.step()
        return {name: loss.detach() for name, loss in losses.items()}

    module.train()
    is_running = schedule.get_progress(step, elapsed_s) < 1
    run = _capture_graph(run_step) if is_running and optimizer.learning_rate.is_cuda else run_step
    start_time = time.monotonic() - elapsed_s
    means: dict[str, float] = {}
    bar = show_progress(
        range(step, schedule.steps if is_running else 0), checkpoint_path.stem, schedule.steps, step
    )
    for step in bar:
        optimizer.learning_rate.fill_(schedule.get_learning_rate(step, elapsed_s))
        losses = run()
        for name, loss in zip(losses, torch.stack(list(losses.values())).tolist(), strict=True):
            means[name] = 0.98 * means.get(name, loss) + 0.02 * loss
        bar.set_postfix_str(f"loss {sum(means.values()):.3f}", refresh=False)
        step, elapsed_s = step + 1, time.monotonic() - start_time
        is_finished = schedule.get_progress(step, elapsed_s) >= 1
        if is_finished or step % CHECKPOINT_INTERVAL_STEPS == 0:
            terms = ", ".join(f"{name} {mean:.4f}" for name, mean in means.items())
            logger.info("step %d, %.0f s: %s", step, elapsed_s, terms)
            _save_checkpoint(checkpoint_path, fingerprint, module, optimizer, step, elapsed_s)
        if is_finished:
            break
    module.eval().zero_grad()
    return step


def _capture_graph(run_step: LossFunction) -> LossFunction:
    """Record a step's thousands of small kernels, which take longer to launch than to run."""
    stream = torch.cuda.Stream()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        for _ in range(_GRAPH_WARMUP_STEPS):
            run_step()
    torch.cuda.current_stream().wait_stream(stream)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph, stream=stream):
        losses = run_step()

    def replay_step() -> dict[str, Tensor]:
        graph.replay()
        return losses

    return replay_step


def _save_checkpoint(
    path: Path,
    fingerprint: str,
    module: nn.Module,
    optimizer: Optimizer,
    step: int,
    elapsed_s: float,
) -> None:
    state = {
        "fingerprint": fingerprint,
        "step": step,
        "elapsed_s": elapsed_s,
        "module": module.state_dict(),
        "adam": optimizer.adam.state_dict()["state"],
        "momenta": optimizer.momenta,
        "random": torch.get_rng_state(),
    }
    with write_atomically(path) as temporary_path:
        torch.save(state, temporary_path)


def _load_checkpoint(
    path: Path, fingerprint: str, module: nn.Module, optimizer: Optimizer
) -> tuple[int, float]:
    try:
        state = torch.load(path, map_location="cpu", weights_only=True)
    except (pickle.UnpicklingError, EOFError, OSError, RuntimeError) as error:
        raise InputError(f"{path}: damaged checkpoint; delete it to start again") from error
    if not isinstance(state, dict) or state.get("fingerprint") != fingerprint:
        raise InputError(f"{path} is from other data or settings; delete it or move it")
    module.load_state_dict(state["module"])
    optimizer.adam.load_state_dict(optimizer.adam.state_dict() | {"state": state["adam"]})
    for momentum, saved in zip(optimizer.momenta, state["momenta"], strict=True):
        momentum.copy_(saved)
    torch.cuda.manual_seed_all(state["step"])  # a GPU would otherwise repeat its first batches
    torch.set_rng_state(state["random"])
    return state["step"], state["elapsed_s"]
