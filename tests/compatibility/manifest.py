"""Record what release 0.1.0 wrote into a project: `python -m tests.compatibility.manifest FOLDER`.

FOLDER is a new project, made by `understudy init` at commit f5af0e7.
"""

import sys
from pathlib import Path

from pipeline.core.files import write_record
from pipeline.runtime.git import git_output
from pipeline.runtime.upgrading.manifest import FIRST_RELEASE, Manifest

if __name__ == "__main__":
    project = Path(sys.argv[1])
    files = {Path(x): project / x for x in git_output("ls-files", folder=project).splitlines()}
    write_record(FIRST_RELEASE, Manifest.of(files, release="0.1.0").model_dump())
