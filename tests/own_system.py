"""A user's own module: a ball that must stay on a round table, with dict observations."""

import gymnasium
import numpy as np
from gymnasium import spaces

MOVES = np.array([[1, 0], [-1, 0], [0, 1], [0, -1]])


class Table(gymnasium.Env):
    def __init__(self, speed=0.1):
        self.speed = speed
        axis = spaces.Box(-np.inf, np.inf, (1,))
        self.observation_space = spaces.Dict([("y", axis), ("x", axis)])
        self.action_space = spaces.Discrete(4, start=1)

    def observe(self):
        return {"y": self.place[1:].copy(), "x": self.place[:1].copy()}

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place = self.np_random.uniform(-0.5, 0.5, 2).astype("f")
        return self.observe(), {}

    def step(self, action):
        assert self.action_space.contains(action)
        self.place += self.speed * MOVES[action - 1]
        fell = bool(np.hypot(*self.place) > 1)
        return self.observe(), -abs(self.place[0] - 0.6), fell, False, {}


def fell(observations):
    return observations.norm(dim=1) > 1


def expert(observation):
    return 1 if observation["x"][0] < 0.6 else 2


def record(controller, episodes, steps):
    env, paths = Table(), []
    for seed in range(episodes):
        states, actions, rewards, flags = [env.reset(seed=seed)[0]], [], [], []
        while len(actions) < steps and not any(flags):
            actions.append(controller(states[-1]))
            state, reward, terminated, *_ = env.step(actions[-1])
            states, rewards, flags = [*states, state], [*rewards, reward], [*flags, terminated]
        paths.append({"obs": states, "acts": actions, "rews": rewards, "terminals": flags})
    return paths


gymnasium.register("Table-v0", Table, max_episode_steps=20)
