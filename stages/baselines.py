"""Clone the expert pairs, the offline data, and both."""

from pipeline.methods.milo.cloning import clone_baselines as main
from pipeline.runtime.driver.run import run_stage

if __name__ == "__main__":
    run_stage("baselines", main)
