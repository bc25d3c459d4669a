"""Check both data sets, settle the task, draw the expert subset, and split off a holdout."""

from pipeline.methods.milo.prepare import prepare_data as main
from pipeline.runtime.driver.run import run_stage

if __name__ == "__main__":
    run_stage("prepare", main)
