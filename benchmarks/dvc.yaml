# Runs all of plan.yaml, the extras too, and rebuilds the tables. A bare `dvc repro` never runs this.
#   ./run dvc repro benchmarks/dvc.yaml
# Both stages always run: `benchmarks.run` itself skips each run whose record is up to date.
stages:
  run:
    foreach:
      - hopper
      - walker2d
      - halfcheetah
      - ant
      - humanoid
      - own_pendulum
      - crane
      - arm
      - oven
      - servo
      - hopper_positions
      - spring
      - tracker
      - two_masses
      - long
      - hardening
      - three_masses
      - noisy_expert
      - nonlinear_expert
      - quiet_logs
      - narrow_logs
      - few_logs
      - no_velocity
      - stiff
      - four_masses
      - nonlinear_two_masses
      - two_masses_no_velocity
      - reference_hopper
      - reference_walker2d
      - reference_halfcheetah
      - pendulum
      - hopper_original
      - hopper_gradients
      - halfcheetah_gradients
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
      - docs/explanation/benchmarks/offline.md: {cache: false, persist: true}
      - docs/explanation/benchmarks/machines.md: {cache: false, persist: true}
