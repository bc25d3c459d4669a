"""Roll out the shipped teachers for each data set that the user does not supply."""

from pipeline.methods.milo.collect import collect_missing as main
from pipeline.runtime.driver.run import run_stage

if __name__ == "__main__":
    run_stage("collect", main)
