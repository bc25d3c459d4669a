# /// script
# requires-python = ">=3.11,<3.14"
# dependencies = ["d3rlpy==2.8.1", "onnx", "torch==2.13.0"]
# ///
"""Train d3rlpy's TD3+BC (Fujimoto and Gu, 2021) on the logs and their true rewards.

    td3_bc.py LOGS.npz POLICY.onnx UPDATES

It has d3rlpy's defaults, and its scalers for observations, actions and rewards.
"""

import importlib
import sys

import numpy as np


def main(logs: str, output: str, updates: str) -> None:
    d3rlpy = importlib.import_module("d3rlpy")  # Its packages are not the project's.
    d3rlpy.seed(0)
    learner = d3rlpy.algos.TD3PlusBCConfig(
        observation_scaler=d3rlpy.preprocessing.StandardObservationScaler(),
        action_scaler=d3rlpy.preprocessing.MinMaxActionScaler(),
        reward_scaler=d3rlpy.preprocessing.StandardRewardScaler(),
    ).create()
    learner.fit(
        d3rlpy.dataset.MDPDataset(**np.load(logs)),
        n_steps=int(updates),
        n_steps_per_epoch=int(updates),
        logger_adapter=d3rlpy.logging.NoopAdapterFactory(),
        show_progress=False,
    )
    torch = importlib.import_module("torch")
    learner.save_policy(traced := f"{output}.pt")
    example = torch.zeros(1, *learner.impl.observation_shape)
    torch.onnx.export(
        torch.jit.load(traced), (example,), output, input_names=["observations"], dynamo=False
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
