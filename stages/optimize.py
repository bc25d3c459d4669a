"""Optimise the policy inside the learned model, and select a checkpoint there."""

from pipeline.methods.milo.recipe import optimize as main
from pipeline.runtime.driver.run import run_stage

if __name__ == "__main__":
    run_stage("optimize", main)
