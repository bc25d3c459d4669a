"""PPO and SAC on HalfCheetah beside Stable-Baselines3, with equal settings and steps.

    ./run python -m benchmarks.peers ppo sac [--seeds 0 1 2] [--speed | --keep-peer]

The two take turns in one process, on one thread, so that a busy machine slows both alike.
With --speed, short runs in float32 only print how fast they are. With --keep-peer, only
Understudy trains, and the peer's recorded return stays. Use it while the settings are unchanged.
"""

import argparse
import time
from collections.abc import Callable
from itertools import islice
from pathlib import Path
from typing import Any

import stable_baselines3
import torch
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import VecNormalize
from torch import Tensor

from benchmarks.plan import RECORDS
from pipeline.core.files import read_record, write_record
from pipeline.core.seeds import make_generator
from pipeline.envs.play import play
from pipeline.envs.recorder import Recorder
from pipeline.envs.simulator import Simulator
from pipeline.envs.tasks import TASKS
from pipeline.evaluation.returns import Returns
from pipeline.methods.common.training import new_loop
from pipeline.methods.loops.rounds import Rounds
from pipeline.methods.online.config import OnlineConfig
from pipeline.methods.registry import find_method
from pipeline.nets.precision import fastest_type
from pipeline.project.console import say
from pipeline.runtime.params.resolver import configure

TASK, EPISODES, TURN_STEPS = TASKS["halfcheetah"], 20, {"ppo": 2048, "sac": 250}
# The defaults, but for the schedule: the peer's would start again at each of its turns.
CHANGES: dict[str, dict[str, Any]] = {"ppo": {"ppo": {"anneal": False}}, "sac": {}}
# For --speed. The peer has no bfloat16, and a warm-up without updates would flatter both.
_SHORT: dict[str, dict[str, Any]] = {
    "ppo": {"steps": 20_480},
    "sac": {"steps": 1000, "sac": {"mixed_precision": False, "warmup_steps": 0}},
}


def peer_like(name: str, config: OnlineConfig, seed: int) -> Any:
    envs, hidden = make_vec_env(TASK.env_id, config.envs, seed), config.policy.hidden
    if name == "sac":
        sac = config.sac
        return stable_baselines3.SAC(
            "MlpPolicy",
            envs,
            learning_rate=sac.learning_rate,
            learning_starts=sac.warmup_steps,
            batch_size=sac.batch_size,
            tau=sac.target_rate,
            gamma=sac.discount,
            ent_coef=f"auto_{sac.temperature}",
            policy_kwargs={"net_arch": {"pi": hidden, "qf": sac.critic_hidden}},
            seed=seed,
            device="cpu",
        )
    ppo = config.ppo
    assert ppo.batch_size and ppo.value_weight
    return stable_baselines3.PPO(
        "MlpPolicy",
        VecNormalize(envs, gamma=ppo.discount),
        learning_rate=ppo.learning_rate,
        n_steps=config.rollout_steps,
        batch_size=ppo.batch_size,
        n_epochs=ppo.epochs,
        gamma=ppo.discount,
        gae_lambda=ppo.trace_decay,
        clip_range=ppo.clip,
        ent_coef=ppo.entropy_weight,
        vf_coef=ppo.value_weight,
        max_grad_norm=ppo.max_gradient_norm,
        policy_kwargs={
            "net_arch": {"pi": hidden, "vf": ppo.critic.hidden},
            "log_std_init": config.policy.log_std,
        },
        seed=seed,
        device="cpu",
    )


class PeerPolicy:
    def __init__(self, model: Any):
        self._model, self._statistics = model, model.get_vec_normalize_env()

    def act(
        self, observations: Tensor, generator: Any = None, state: Tensor | None = None
    ) -> tuple[Tensor, None]:
        rows = observations.numpy()
        rows = self._statistics.normalize_obs(rows) if self._statistics else rows
        return torch.from_numpy(self._model.predict(rows, deterministic=True)[0]), None


def compare(
    name: str,
    seed: int,
    changes: dict[str, Any],
    episodes: int = EPISODES,
    sides: tuple[str, ...] = ("ours", "peer"),
) -> dict[str, Any]:
    config = configure(find_method(name)[0], name, TASK, changes)
    peer, turn = peer_like(name, config, seed), TURN_STEPS[name]
    with Simulator(TASK, config.envs, seed) as simulator:
        env = Recorder(simulator, keeps_steps=True)
        ours = new_loop(name, env, config, make_generator(seed, "peers"))
        rollouts = Rounds(ours, config.rollouts, config.rollout_size, env.take_outcomes).steps()
        turns: dict[str, Callable[[], object]] = {
            "ours": lambda: list(islice(rollouts, turn // config.rollout_size)),
            "peer": lambda: peer.learn(turn, reset_num_timesteps=False),
        }
        seconds = dict.fromkeys(sides, 0.0)
        for _ in range(config.total_steps // turn):
            for side in sides:
                started = time.perf_counter()
                turns[side]()
                seconds[side] += time.perf_counter() - started
    assert next(rollouts, None) is None
    assert "peer" not in sides or peer.num_timesteps == config.total_steps
    policies: dict[str, Any] = {"ours": ours.policy, "peer": PeerPolicy(peer)}
    is_mixed = name == "sac" and config.sac.mixed_precision
    return {
        "steps": config.total_steps,
        "peer_version": stable_baselines3.__version__,
        "type": str(fastest_type(torch.device("cpu")) if is_mixed else torch.float32),
        "return": {
            side: Returns.of(play(TASK, policies[side], episodes, seed, sampled=False)).mean
            for side in sides
        },
        "steps_per_second": {side: config.total_steps / x for side, x in seconds.items()},
    }


def beside_recorded_peer(name: str, seed: int, path: Path) -> dict[str, Any]:
    recorded, record = read_record(path), compare(name, seed, CHANGES[name], sides=("ours",))
    assert recorded["steps"] == record["steps"]
    del record["steps_per_second"]  # Only speeds from one run compare.
    record["return"]["peer"] = recorded["return"]["peer"]
    return record | {"peer_version": recorded["peer_version"]}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("learners", nargs="+", choices=list(CHANGES))
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("--speed", action="store_true")
    mode.add_argument("--keep-peer", action="store_true")
    args = parser.parse_args()
    torch.set_num_threads(1)
    for name in args.learners:
        for seed in args.seeds:
            if args.speed:
                rates = compare(name, seed, CHANGES[name] | _SHORT[name], 1)["steps_per_second"]
                ours, peer = rates["ours"], rates["peer"]
                say(f"{name}, seed {seed}: {ours:.0f} and {peer:.0f} steps/s, {ours / peer:.2f}x")
                continue
            path = RECORDS / "peers" / f"{name}-{seed}.json"
            if args.keep_peer:
                record = beside_recorded_peer(name, seed, path)
            else:
                record = compare(name, seed, CHANGES[name])
            write_record(path, record)
            say(f"{name}, seed {seed}: {record}")


if __name__ == "__main__":
    main()
