# Online learners and graded data sets; docs/online.md. A bare `dvc repro` skips it.
# Only the listed `learners` have stages, and none is listed at first: `dvc pull`, `dvc checkout`
# and `dvc exp apply` fail on a cached output that was never made.
stages:
  validate:
    wdir: ../..
    cmd: python -m stages.online.validate
    always_changed: true
    deps:
      - stages/online/validate.py
      - pipeline/core/config.py
      - pipeline/core/errors.py
      - pipeline/core/files.py
      - pipeline/core/observations.py
      - pipeline/core/references.py
      - pipeline/core/statistics.py
      - pipeline/core/task.py
      - pipeline/core/types.py
      - pipeline/datasets/config.py
      - pipeline/datasets/names.py
      - pipeline/datasets/sources.py
      - pipeline/dynamics/config.py
      - pipeline/envs/config.py
      - pipeline/envs/extras.py
      - pipeline/envs/registry.py
      - pipeline/envs/spaces.py
      - pipeline/envs/tasks.py
      - pipeline/evaluation/config.py
      - pipeline/learners/config.py
      - pipeline/methods/milo_config.py
      - pipeline/methods/online_checks.py
      - pipeline/methods/online_config.py
      - pipeline/methods/preferences_config.py
      - pipeline/rewards/config.py
      - pipeline/runtime/console.py
      - pipeline/runtime/digests.py
      - pipeline/runtime/layout.py
      - pipeline/runtime/online_params.py
      - pipeline/runtime/params.py
      - pipeline/runtime/settings.py
      - pipeline/runtime/validation.py
      - pipeline/runtime/__init__.py
      - stages/__init__.py
    params:
      - task
      - seed
      - stages/online/params.yaml:
    outs:
      - data/online/settings: {cache: false}
  train:
    foreach: ${learners}
    do:
      wdir: ../..
      cmd: python -m stages.online.train ${item}
      deps:
        - data/online/settings/${item}/train.json
        - stages/online/train.py
        - pipeline/core/config.py
        - pipeline/core/errors.py
        - pipeline/core/files.py
        - pipeline/core/observations.py
        - pipeline/core/protocols.py
        - pipeline/core/references.py
        - pipeline/core/seeds.py
        - pipeline/core/state.py
        - pipeline/core/statistics.py
        - pipeline/core/task.py
        - pipeline/core/types.py
        - pipeline/datasets/columns.py
        - pipeline/datasets/episodes.py
        - pipeline/datasets/store.py
        - pipeline/envs/config.py
        - pipeline/envs/extras.py
        - pipeline/envs/play.py
        - pipeline/envs/recorder.py
        - pipeline/envs/registry.py
        - pipeline/envs/simulator.py
        - pipeline/envs/spaces.py
        - pipeline/envs/tasks.py
        - pipeline/envs/workers.py
        - pipeline/evaluation/returns.py
        - pipeline/learners/acktr.py
        - pipeline/learners/actor_critic.py
        - pipeline/learners/cloning_term.py
        - pipeline/learners/config.py
        - pipeline/learners/critic.py
        - pipeline/learners/kfac.py
        - pipeline/learners/npg.py
        - pipeline/learners/policy_gradient.py
        - pipeline/learners/ppo.py
        - pipeline/learners/reconstruction.py
        - pipeline/learners/sac.py
        - pipeline/learners/samples.py
        - pipeline/maths/advantages.py
        - pipeline/maths/kronecker.py
        - pipeline/maths/linear.py
        - pipeline/methods/off_policy.py
        - pipeline/methods/on_policy.py
        - pipeline/methods/online.py
        - pipeline/methods/online_config.py
        - pipeline/methods/replay.py
        - pipeline/methods/rounds.py
        - pipeline/nets/actor.py
        - pipeline/nets/attention.py
        - pipeline/nets/backbone.py
        - pipeline/nets/descent.py
        - pipeline/nets/distributions.py
        - pipeline/nets/mlp.py
        - pipeline/nets/normaliser.py
        - pipeline/nets/policy.py
        - pipeline/nets/precision.py
        - pipeline/nets/squashed.py
        - pipeline/nets/state_dependent.py
        - pipeline/nets/taps.py
        - pipeline/nets/trunk.py
        - pipeline/nets/weights.py
        - pipeline/rewards/scaling.py
        - pipeline/runtime/adaptation.py
        - pipeline/runtime/checkpoints.py
        - pipeline/runtime/console.py
        - pipeline/runtime/curves.py
        - pipeline/runtime/digests.py
        - pipeline/runtime/dvc_files.py
        - pipeline/runtime/layout.py
        - pipeline/runtime/provenance.py
        - pipeline/runtime/resume.py
        - pipeline/runtime/snapshots.py
        - pipeline/runtime/stage.py
        - pipeline/runtime/store.py
        - pipeline/runtime/store_location.py
        - pipeline/runtime/tracking.py
        - pipeline/runtime/validation.py
        - stages/online/settings.py
        - pipeline/runtime/__init__.py
        - stages/__init__.py
      outs:
        - data/online/${item}/policy.safetensors
        - data/online/${item}/snapshots
        - reports/online/${item}/timings/train.json
      plots:
        - reports/online/${item}/curves/train.csv: {x: step, y: return, title: Return in training}
  evaluate:
    foreach: ${learners}
    do:
      wdir: ../..
      cmd: python -m stages.online.evaluate ${item}
      deps:
        - data/online/settings/${item}/evaluate.json
        - data/online/${item}/policy.safetensors
        - stages/online/evaluate.py
        - pipeline/core/config.py
        - pipeline/core/errors.py
        - pipeline/core/files.py
        - pipeline/core/observations.py
        - pipeline/core/protocols.py
        - pipeline/core/references.py
        - pipeline/core/seeds.py
        - pipeline/core/state.py
        - pipeline/core/statistics.py
        - pipeline/core/task.py
        - pipeline/core/types.py
        - pipeline/envs/config.py
        - pipeline/envs/extras.py
        - pipeline/envs/play.py
        - pipeline/envs/registry.py
        - pipeline/envs/simulator.py
        - pipeline/envs/spaces.py
        - pipeline/envs/tasks.py
        - pipeline/envs/workers.py
        - pipeline/evaluation/returns.py
        - pipeline/learners/config.py
        - pipeline/methods/online_config.py
        - pipeline/nets/actor.py
        - pipeline/nets/attention.py
        - pipeline/nets/backbone.py
        - pipeline/nets/distributions.py
        - pipeline/nets/mlp.py
        - pipeline/nets/normaliser.py
        - pipeline/nets/policy.py
        - pipeline/nets/precision.py
        - pipeline/nets/squashed.py
        - pipeline/nets/state_dependent.py
        - pipeline/nets/stored_actors.py
        - pipeline/nets/taps.py
        - pipeline/nets/trunk.py
        - pipeline/nets/weights.py
        - pipeline/runtime/adaptation.py
        - pipeline/runtime/console.py
        - pipeline/runtime/curves.py
        - pipeline/runtime/digests.py
        - pipeline/runtime/dvc_files.py
        - pipeline/runtime/layout.py
        - pipeline/runtime/provenance.py
        - pipeline/runtime/resume.py
        - pipeline/runtime/snapshots.py
        - pipeline/runtime/stage.py
        - pipeline/runtime/store.py
        - pipeline/runtime/store_location.py
        - pipeline/runtime/tracking.py
        - pipeline/runtime/validation.py
        - stages/online/settings.py
        - pipeline/runtime/__init__.py
        - stages/__init__.py
      outs:
        - reports/online/${item}/timings/evaluate.json
      metrics:
        - reports/online/${item}/metrics.json: {cache: false}
  collect:
    foreach: ${learners}
    do:
      wdir: ../..
      cmd: python -m stages.online.collect ${item}
      deps:
        - data/online/settings/${item}/collect.json
        - data/online/${item}/snapshots
        - reports/online/${item}/curves/train.csv
        - reports/online/${item}/metrics.json
        - stages/online/collect.py
        - pipeline/core/config.py
        - pipeline/core/errors.py
        - pipeline/core/files.py
        - pipeline/core/observations.py
        - pipeline/core/protocols.py
        - pipeline/core/references.py
        - pipeline/core/seeds.py
        - pipeline/core/state.py
        - pipeline/core/statistics.py
        - pipeline/core/task.py
        - pipeline/core/types.py
        - pipeline/datasets/columns.py
        - pipeline/datasets/episodes.py
        - pipeline/datasets/store.py
        - pipeline/envs/config.py
        - pipeline/envs/extras.py
        - pipeline/envs/play.py
        - pipeline/envs/registry.py
        - pipeline/envs/simulator.py
        - pipeline/envs/spaces.py
        - pipeline/envs/tasks.py
        - pipeline/envs/workers.py
        - pipeline/learners/config.py
        - pipeline/methods/grades.py
        - pipeline/methods/online_config.py
        - pipeline/nets/actor.py
        - pipeline/nets/attention.py
        - pipeline/nets/backbone.py
        - pipeline/nets/distributions.py
        - pipeline/nets/mlp.py
        - pipeline/nets/normaliser.py
        - pipeline/nets/policy.py
        - pipeline/nets/precision.py
        - pipeline/nets/squashed.py
        - pipeline/nets/state_dependent.py
        - pipeline/nets/stored_actors.py
        - pipeline/nets/taps.py
        - pipeline/nets/trunk.py
        - pipeline/nets/weights.py
        - pipeline/runtime/adaptation.py
        - pipeline/runtime/console.py
        - pipeline/runtime/curves.py
        - pipeline/runtime/digests.py
        - pipeline/runtime/dvc_files.py
        - pipeline/runtime/layout.py
        - pipeline/runtime/provenance.py
        - pipeline/runtime/resume.py
        - pipeline/runtime/snapshots.py
        - pipeline/runtime/stage.py
        - pipeline/runtime/store.py
        - pipeline/runtime/store_location.py
        - pipeline/runtime/tracking.py
        - pipeline/runtime/validation.py
        - stages/online/settings.py
        - pipeline/runtime/__init__.py
        - stages/__init__.py
      outs:
        - data/online/${item}/sets
        - reports/online/${item}/timings/collect.json
  plot:
    foreach: ${learners}
    do:
      wdir: ../..
      cmd: python -m stages.online.plot ${item}
      deps:
        - reports/online/${item}/curves/train.csv
        - stages/online/plot.py
        - pipeline/core/errors.py
        - pipeline/core/files.py
        - pipeline/evaluation/figures.py
        - pipeline/evaluation/labels.py
        - pipeline/evaluation/table.py
        - pipeline/runtime/console.py
        - pipeline/runtime/curves.py
        - pipeline/runtime/layout.py
        - pipeline/runtime/__init__.py
        - stages/__init__.py
      outs:
        - reports/online/${item}/plots
  report:
    foreach: ${learners}
    do:
      wdir: ../..
      cmd: python -m stages.online.report ${item}
      always_changed: true
      deps:
        - data/online/settings/${item}/all.json
        - data/online/${item}/policy.safetensors
        - data/online/${item}/sets
        - reports/online/${item}/metrics.json
        - reports/online/${item}/curves
        - reports/online/${item}/plots
        - reports/online/${item}/timings
        - stages/online/report.py
        - pipeline/core/config.py
        - pipeline/core/errors.py
        - pipeline/core/files.py
        - pipeline/core/seeds.py
        - pipeline/core/statistics.py
        - pipeline/core/task.py
        - pipeline/core/types.py
        - pipeline/evaluation/groups.py
        - pipeline/evaluation/labels.py
        - pipeline/evaluation/table.py
        - pipeline/nets/actor.py
        - pipeline/nets/attention.py
        - pipeline/nets/backbone.py
        - pipeline/nets/distributions.py
        - pipeline/nets/mlp.py
        - pipeline/nets/normaliser.py
        - pipeline/nets/onnx_export.py
        - pipeline/nets/policy.py
        - pipeline/nets/precision.py
        - pipeline/nets/squashed.py
        - pipeline/nets/state_dependent.py
        - pipeline/nets/stored_actors.py
        - pipeline/nets/taps.py
        - pipeline/nets/trunk.py
        - pipeline/nets/weights.py
        - pipeline/runtime/console.py
        - pipeline/runtime/curves.py
        - pipeline/runtime/digests.py
        - pipeline/runtime/dvc_files.py
        - pipeline/runtime/experiment_row.py
        - pipeline/runtime/git.py
        - pipeline/runtime/layout.py
        - pipeline/runtime/mlflow_model.py
        - pipeline/runtime/outbox.py
        - pipeline/runtime/provenance.py
        - pipeline/runtime/resume.py
        - pipeline/runtime/store.py
        - pipeline/runtime/store_location.py
        - pipeline/runtime/tracking.py
        - pipeline/runtime/validation.py
        - pipeline/runtime/views.py
        - pipeline/runtime/__init__.py
        - stages/__init__.py
