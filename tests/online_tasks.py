"""Small simulators, each of which needs one ability. Unless said, every best return is 1."""

import gymnasium
import numpy as np
from gymnasium import spaces


class Aim(gymnasium.Env):
    """Act like the observed number, in bounds that are not -1 and 1."""

    observation_space, action_space = spaces.Box(2, 4, (1,)), spaces.Box(1, 5, (1,))

    def __init__(self, paid=True):
        self.paid = paid

    def draw(self):
        self.target = self.np_random.uniform(2, 4, 1).astype("f")
        return self.target

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.steps = 0
        return self.draw(), {}

    def step(self, action):
        reward, self.steps = self.paid * (1 - abs(action - self.target).item()) / 5, self.steps + 1
        return self.draw(), reward, False, self.steps == 5, {}


class Recall(gymnasium.Env):
    """Name, at the third step, what only the first one showed."""

    observation_space, action_space = spaces.Box(-1, 1, (1,)), spaces.Discrete(2, start=3)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.cue, self.steps = int(self.np_random.integers(2)), 0
        return np.float32([2 * self.cue - 1]), {}

    def step(self, action):
        self.steps += 1
        is_over = self.steps == 3
        return np.float32([0]), float(is_over and action == 3 + self.cue), is_over, False, {}


class Spot(gymnasium.Env):
    """Say in which half of a picture the bright spot is."""

    action_space = spaces.Discrete(2)

    def __init__(self, shape=(6, 8, 3)):
        self.observation_space = spaces.Box(0, 255, tuple(shape), np.uint8)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.column = self.np_random.integers(8)
        self.picture = np.zeros(self.observation_space.shape, np.uint8)
        self.picture[2:4, self.column] = 255
        return self.picture, {}

    def step(self, action):
        return self.picture, float(action == self.column // 4), True, False, {}


class Corridor(gymnasium.Env):
    """Walk to the right end, which ends the episode. Each step costs, so the best mean is -5.5."""

    metadata = {"render_modes": ["rgb_array"], "render_fps": 10}
    action_space = spaces.Discrete(3, start=-1)

    def __init__(self, paid=1.0, pictures=False, judges=False, render_mode=None):
        self.paid, self.pictures, self.judges, self.render_mode = (
            paid,
            pictures,
            judges,
            render_mode,
        )
        self.observation_space = (
            spaces.Box(0, 255, (4, 8, 3), np.uint8) if pictures else spaces.Box(0, 7, (1,))
        )

    def render(self):
        picture = np.zeros((4, 8, 3), np.uint8)
        picture[:, self.place] = 255
        return picture

    def observe(self):
        return self.render() if self.pictures else np.float32([self.place])

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place, self.steps = int(self.np_random.integers(4)), 0
        return self.observe(), {}

    def step(self, action):
        self.place, self.steps = max(0, self.place + action), self.steps + 1
        info = {"success": float(self.place == 7)} if self.judges else {}
        return self.observe(), -self.paid, self.place == 7, self.steps == 20, info


class Steady(gymnasium.Env):
    """It pays 1 a step, whatever is done, until a time limit."""

    observation_space, action_space = spaces.Box(-1, 1, (1,)), spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.steps = 0
        return np.float32([0]), {}

    def step(self, action):
        self.steps += 1
        return np.float32([0]), 1.0, False, self.steps == 3, {}
