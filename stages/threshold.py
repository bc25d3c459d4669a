"""Compute the disagreement threshold, and check that the offline data covers the expert."""

from pipeline.methods.milo.threshold import find_threshold as main
from pipeline.runtime.driver.run import run_stage

if __name__ == "__main__":
    run_stage("threshold", main)
