"""The ensemble's work beside the machine's matmul rate, and real play beside one environment.

    ./run python -m benchmarks.speed [--preset original] [--device cpu] [--threads N] [--float32]

Only matmuls count as work; all else that a step does counts as time.
"""

import argparse
import statistics
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import gymnasium
import numpy as np
import torch
from torch.utils.flop_counter import FlopCounterMode

from benchmarks.release import FLOAT32
from pipeline.core.seeds import derive_seed, make_generator
from pipeline.core.task import Task
from pipeline.core.types import Demonstrations, Transitions
from pipeline.datasets.columns import Column, assemble
from pipeline.datasets.statistics import compute_statistics
from pipeline.dynamics.ensemble import Ensemble
from pipeline.dynamics.model_env import ModelEnv
from pipeline.dynamics.training import train_ensemble
from pipeline.envs.play import RandomPolicy, play
from pipeline.envs.tasks import TASKS
from pipeline.envs.workers import in_processes
from pipeline.learners.cloning import new_policy
from pipeline.methods.common.collection import read_expert
from pipeline.methods.loops.on_policy import collect_rollout
from pipeline.methods.milo.policy_gradient import Milo
from pipeline.nets.fit import REPORTS
from pipeline.nets.precision import fastest_type, large_products
from pipeline.project import layout
from pipeline.project.validation import overlay
from pipeline.rewards.imitation import ImitationReward
from pipeline.rewards.space import MatchingSpace
from pipeline.runtime.params.resolver import resolve_params

_MATMUL_SHAPES = ((4, 256, 1024), (4, 1024, 1024), (1, 2048, 2048))
_MATMUL_FLOP = 2e10
_REPEATS = 7


def seconds(work: Callable[[], object], device: torch.device) -> float:
    started = time.perf_counter()
    work()
    if device.type == "cuda":
        torch.cuda.synchronize()
    return time.perf_counter() - started


def matmul_rate(device: torch.device, dtype: torch.dtype = torch.float32) -> float:
    """The best FLOP/s of bare matmuls, over several large shapes."""
    rates = []
    for members, rows, width in _MATMUL_SHAPES:
        left = torch.randn(members, rows, width, device=device, dtype=dtype)
        right = torch.randn(members, width, width, device=device, dtype=dtype)
        multiply = partial(torch.bmm, left, right, out=left @ right)
        flop = 2 * members * rows * width**2
        repeats = round(_MATMUL_FLOP / flop)
        rates.append(flop * repeats / sum(seconds(multiply, device) for _ in range(repeats)))
    return max(rates)


def forward_flop(model: Ensemble) -> int:
    """Per row, over all members."""
    return 2 * sum(weight.numel() for weight in model.net.weights)


def report(label: str, work: Callable[[], object], own_flop: float, device: torch.device) -> None:
    with FlopCounterMode(display=False) as counter:
        work()
    # The peers are measured beside every repeat, since a shared machine's speed drifts.
    peers = {
        "torch's float32": partial(matmul_rate, device),
        "the fastest float32": large_products()(partial(matmul_rate, device)),
    }
    if (dtype := fastest_type(device)) != torch.float32:
        peers["bfloat16"] = partial(matmul_rate, device, dtype)
    repeats = [(seconds(work, device), *(x() for x in peers.values())) for _ in range(_REPEATS)]
    elapsed, *rates = (statistics.median(column) for column in zip(*repeats, strict=True))
    rate = counter.get_total_flops() / elapsed
    print(f"{label}: {elapsed:.3f} s, {rate / 1e9:.0f} GFLOP/s")
    for name, peer in zip(peers, rates, strict=True):
        print(
            f"  {rate / peer:.0%} of {name} matmuls at {peer / 1e9:.0f} GFLOP/s, "
            f"or {own_flop / elapsed / peer:.0%} counting the members alone"
        )


def play_rates(task: Task, threads: int) -> tuple[float, float, float]:
    """Steps a second of the expert as stages play it, of a bare environment, and of one a core."""
    policy, started = read_expert(layout.TEACHERS / task.name), time.perf_counter()
    episodes = list(play(task, policy, 50, 0, sampled=False, threads=threads))
    ours = sum(map(len, episodes)) / (time.perf_counter() - started)

    def replay() -> float:
        """The same motion, since contacts decide what a step costs, with no policy to run."""
        env, steps, started = gymnasium.make(task.env_id, **task.kwargs), 0, time.perf_counter()
        for index, episode in enumerate(episodes[:10]):
            env.reset(seed=derive_seed(derive_seed(0, "from 0"), str(index)))
            for action in episode.actions.numpy():
                env.step(action)
            steps += len(episode)
        return steps / (time.perf_counter() - started)

    return ours, replay(), sum(in_processes([replay] * threads))


def report_simulator(task: Task, threads: int) -> None:
    repeats = [play_rates(task, threads) for _ in range(3)]
    ours, peer, ceiling = (statistics.median(column) for column in zip(*repeats, strict=True))
    print(
        f"Playing {task.name}: {ours:.0f} steps/s; one environment {peer:.0f}; {ours / peer:.2f}x, "
        f"where a bare one on each core gives {ceiling / peer:.2f}x"
    )


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--preset", choices=["original", "default"], default="default")
    parser.add_argument("--device", type=torch.device, default="cpu")
    parser.add_argument("--threads", type=int, default=torch.get_num_threads())
    parser.add_argument("--play", nargs="*", choices=TASKS, default=["walker2d", "ant"])
    parser.add_argument("--float32", action="store_true")
    args = parser.parse_args()
    torch.set_num_threads(args.threads)
    device, task, steps_per_report = args.device, TASKS["walker2d"], 80
    given = {
        "task": task.name,
        "preset": args.preset,
        "ensemble": {"steps": steps_per_report * REPORTS},
    }
    params = resolve_params(overlay(given, FLOAT32 if args.float32 else {}), Path("benchmark"))
    weights, generator = make_generator(0, "weights"), make_generator(0, "draws", device)

    steps = Transitions.concatenate(list(play(task, RandomPolicy(task), 500, 0, sampled=True)))
    columns = (Column(name, x.numpy()) for name, x in steps.columns().items())
    observations, actions, successors, terminals, timeouts = columns
    episodes = assemble("benchmark", observations, actions, None, successors, terminals, timeouts)
    stats = compute_statistics(episodes, np.arange(len(episodes)))
    offline = steps.map(lambda column: column.to(device))
    expert = Demonstrations(
        offline.observations, offline.actions, offline.next_observations, ~offline.ended
    )[: params.data.expert_samples]

    sizes = params.ensemble
    sizes = sizes.model_copy(update={"members": sizes.members + sizes.held_out})
    model = Ensemble.for_data(stats, sizes, weights).to(device)
    training = train_ensemble(model, offline, offline[:2048], sizes, generator)
    # Backward costs two forwards, except that the first layer needs no gradient for its input.
    per_row = 3 * forward_flop(model) - 2 * model.net.weights[0].numel()
    rows = steps_per_report * sizes.batch_size
    print(f"{sizes.members} x {sizes.hidden}, {device}, {args.threads} threads")
    report(f"Ensemble training, {rows:,} rows", partial(next, training), per_row * rows, device)

    config, model = params.optimize, model.hold_out(sizes.held_out)
    forward = forward_flop(model)
    env = ModelEnv(model, 1.0, task, offline, expert, config.imagination, generator)
    reward = ImitationReward(MatchingSpace(expert, stats, params.reward, generator), params.reward)
    start = new_policy(task, stats, params.warmstart, weights).to(device)
    iterations = Milo(task, start, env, reward, expert, config, generator).run()
    samples = config.imagination.episodes * config.imagination.steps * config.inner_steps
    report(f"Iteration, {samples:,} samples", partial(next, iterations), forward * samples, device)
    rollouts = partial(collect_rollout, env, start, config.imagination.steps, generator)
    report(
        "Its rollouts alone",
        large_products()(rollouts),
        forward * samples / config.inner_steps,
        device,
    )
    for name in args.play:
        report_simulator(TASKS[name], args.threads)


if __name__ == "__main__":
    main()
