"""Measure the final policy beside random actions."""

import sys

from stages.online.evaluate import main
from stages.online.settings import run_online_stage

if __name__ == "__main__":
    run_online_stage("evaluate", main, sys.argv[1], "mbpo")
