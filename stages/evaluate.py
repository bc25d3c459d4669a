"""Measure the delivered policy and the baselines in the real simulator, or else in the model."""

from pipeline.methods.milo.evaluate import evaluate as main
from pipeline.runtime.driver.run import run_stage

if __name__ == "__main__":
    run_stage("evaluate", main)
