site_name: Understudy
use_directory_urls: false  # so that the built pages also open as files
theme:
  name: mkdocs
  highlightjs: false  # It would load from a CDN.
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn
nav:
  - Home: index.md
  - Tutorial: tutorial/first-policy.md
  - How-to guides:
      - how-to/install.md
      - how-to/logs.md
      - how-to/check.md
      - how-to/goals.md
      - how-to/real-machines.md
      - how-to/evaluate.md
      - how-to/trials.md
      - how-to/deploy.md
      - how-to/model.md
      - how-to/runs.md
      - how-to/system.md
      - how-to/experiments.md
      - how-to/cluster.md
      - how-to/extending.md
      - how-to/development.md
  - Reference:
      - reference/commands.md
      - reference/parameters.md
      - reference/python.md
      - reference/formats.md
      - reference/metrics.md
      - reference/storage.md
      - reference/limits.md
  - Explanation:
      - explanation/milo.md
      - explanation/verdict.md
      - explanation/teachers.md
  - Other methods:
      - how-to/choose-a-method.md
      - explanation/seabo.md
      - explanation/gail.md
      - explanation/observation.md
      - explanation/preferences.md
      - explanation/oprl.md
      - explanation/online.md
      - explanation/model-based.md
      - explanation/planning.md
      - explanation/impala.md
  - Benchmarks:
      - explanation/benchmarks/outside.md
      - explanation/benchmarks/machines.md
      - explanation/benchmarks/offline.md
      - explanation/benchmarks/identification.md
      - explanation/benchmarks/deployment.md
      - explanation/benchmarks/speed.md
      - explanation/benchmarks/methods.md
