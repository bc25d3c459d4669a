# Rebuilds the tables and figures of docs/benchmarks.md. A bare `dvc repro` never runs this.
#   ./run dvc repro benchmarks/dvc.yaml
# Both stages always run: `benchmarks.run` itself skips each run whose record is up to date.
stages:
  run:
    foreach:
      - hopper
      - walker2d
      - halfcheetah
      - halfcheetah_ppo
      - halfcheetah_probabilistic
      - ant
      - humanoid
      - reference_hopper
      - reference_hopper_tuned
      - reference_walker2d
      - reference_walker2d_tuned
      - reference_halfcheetah
      - pendulum
    do:
      wdir: ..
      cmd: python -m benchmarks.run ${item}
      always_changed: true
      outs:
        - benchmarks/records/${item}: {cache: false, persist: true}

  tables:
    wdir: ..
    cmd: python -m benchmarks.tables
    always_changed: true
    deps:
      - benchmarks/records
    outs:
      - docs/benchmarks.md: {cache: false, persist: true}
      - docs/images/pairs.png: {cache: false, persist: true}
