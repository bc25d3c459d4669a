"""Clone a first policy, then reset its log std so that optimisation can explore."""

from pipeline.methods.milo.cloning import warm_start as main
from pipeline.runtime.driver.run import run_stage

if __name__ == "__main__":
    run_stage("warmstart", main)
