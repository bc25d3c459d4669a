"""Train the dynamics ensemble, and measure it on the held-out episodes."""

from pipeline.methods.milo.ensemble import fit_ensemble as main
from pipeline.runtime.driver.run import run_stage

if __name__ == "__main__":
    run_stage("ensemble", main)
