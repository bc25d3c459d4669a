# Planning; docs/planning.md. It is laid out like stages/online/dvc.yaml.
stages:
  validate:
    wdir: ../..
    cmd: python -m stages.planning.validate
    always_changed: true
    deps:
      - stages/planning/validate.py
      - pipeline/core/config.py
      - pipeline/core/errors.py
      - pipeline/core/files.py
      - pipeline/core/observations.py
      - pipeline/core/references.py
      - pipeline/core/statistics.py
      - pipeline/core/task.py
      - pipeline/core/types.py
      - pipeline/core/worlds.py
      - pipeline/datasets/config.py
      - pipeline/datasets/names.py
      - pipeline/datasets/sources.py
      - pipeline/dynamics/config.py
      - pipeline/envs/config.py
      - pipeline/envs/extras.py
      - pipeline/envs/physics.py
      - pipeline/envs/registry.py
      - pipeline/envs/scenes.py
      - pipeline/envs/spaces.py
      - pipeline/envs/tasks.py
      - pipeline/evaluation/config.py
      - pipeline/learners/config.py
      - pipeline/methods/life_config.py
      - pipeline/methods/milo_config.py
      - pipeline/methods/online_checks.py
      - pipeline/methods/online_config.py
      - pipeline/methods/preferences_config.py
      - pipeline/planning/config.py
      - pipeline/rewards/config.py
      - pipeline/runtime/console.py
      - pipeline/runtime/digests.py
      - pipeline/runtime/layout.py
      - pipeline/runtime/life_params.py
      - pipeline/runtime/online_params.py
      - pipeline/runtime/params.py
      - pipeline/runtime/settings.py
      - pipeline/runtime/validation.py
      - pipeline/runtime/__init__.py
      - stages/__init__.py
    params:
      - seed
      - stages/planning/params.yaml:
    outs:
      - data/planning/settings: {cache: false}
  train:
    foreach: ${learners}
    do:
      wdir: ../..
      cmd: python -m stages.planning.train ${item}
      deps:
        - data/planning/settings/${item}/train.json
        - stages/planning/train.py
        - pipeline/core/config.py
        - pipeline/core/errors.py
        - pipeline/core/files.py
        - pipeline/core/observations.py
        - pipeline/core/protocols.py
        - pipeline/core/references.py
        - pipeline/core/seeds.py
        - pipeline/core/state.py
        - pipeline/core/statistics.py
        - pipeline/core/tape.py
        - pipeline/core/task.py
        - pipeline/core/types.py
        - pipeline/core/worlds.py
        - pipeline/envs/config.py
        - pipeline/envs/extras.py
        - pipeline/envs/physics.py
        - pipeline/envs/registry.py
        - pipeline/envs/scenes.py
        - pipeline/envs/spaces.py
        - pipeline/envs/tasks.py
        - pipeline/learners/actor_critic.py
        - pipeline/learners/cloning_term.py
        - pipeline/learners/config.py
        - pipeline/learners/critic.py
        - pipeline/learners/policy_gradient.py
        - pipeline/learners/ppo.py
        - pipeline/learners/reconstruction.py
        - pipeline/learners/samples.py
        - pipeline/maths/advantages.py
        - pipeline/methods/life.py
        - pipeline/methods/life_config.py
        - pipeline/methods/on_policy.py
        - pipeline/methods/planners.py
        - pipeline/methods/rehearsal.py
        - pipeline/nets/actor.py
        - pipeline/nets/attention.py
        - pipeline/nets/backbone.py
        - pipeline/nets/descent.py
        - pipeline/nets/distributions.py
        - pipeline/nets/mlp.py
        - pipeline/nets/normaliser.py
        - pipeline/nets/policy.py
        - pipeline/nets/precision.py
        - pipeline/nets/taps.py
        - pipeline/nets/trunk.py
        - pipeline/nets/weights.py
        - pipeline/planning/adaptive.py
        - pipeline/planning/config.py
        - pipeline/planning/mppi.py
        - pipeline/planning/prior.py
        - pipeline/planning/values.py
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
        - data/planning/${item}
        - reports/planning/${item}/timings/train.json
      plots:
        - reports/planning/${item}/curves/train.csv: {x: step, y: reward, title: Reward per step}
  evaluate:
    foreach: ${learners}
    do:
      wdir: ../..
      cmd: python -m stages.planning.evaluate ${item}
      deps:
        - data/planning/settings/${item}/evaluate.json
        - reports/planning/${item}/curves/train.csv
        - data/planning/${item}
        - stages/planning/evaluate.py
        - pipeline/core/config.py
        - pipeline/core/errors.py
        - pipeline/core/files.py
        - pipeline/core/observations.py
        - pipeline/core/protocols.py
        - pipeline/core/references.py
        - pipeline/core/seeds.py
        - pipeline/core/state.py
        - pipeline/core/statistics.py
        - pipeline/core/tape.py
        - pipeline/core/task.py
        - pipeline/core/types.py
        - pipeline/core/worlds.py
        - pipeline/envs/config.py
        - pipeline/envs/extras.py
        - pipeline/envs/physics.py
        - pipeline/envs/play.py
        - pipeline/envs/registry.py
        - pipeline/envs/scenes.py
        - pipeline/envs/simulator.py
        - pipeline/envs/spaces.py
        - pipeline/envs/tasks.py
        - pipeline/envs/workers.py
        - pipeline/learners/actor_critic.py
        - pipeline/learners/cloning_term.py
        - pipeline/learners/config.py
        - pipeline/learners/critic.py
        - pipeline/learners/policy_gradient.py
        - pipeline/learners/ppo.py
        - pipeline/learners/reconstruction.py
        - pipeline/learners/samples.py
        - pipeline/maths/advantages.py
        - pipeline/methods/life.py
        - pipeline/methods/life_config.py
        - pipeline/methods/on_policy.py
        - pipeline/methods/planners.py
        - pipeline/methods/rehearsal.py
        - pipeline/nets/actor.py
        - pipeline/nets/attention.py
        - pipeline/nets/backbone.py
        - pipeline/nets/descent.py
        - pipeline/nets/distributions.py
        - pipeline/nets/mlp.py
        - pipeline/nets/normaliser.py
        - pipeline/nets/policy.py
        - pipeline/nets/precision.py
        - pipeline/nets/taps.py
        - pipeline/nets/trunk.py
        - pipeline/nets/weights.py
        - pipeline/planning/adaptive.py
        - pipeline/planning/config.py
        - pipeline/planning/mppi.py
        - pipeline/planning/prior.py
        - pipeline/planning/values.py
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
        - reports/planning/${item}/timings/evaluate.json
      metrics:
        - reports/planning/${item}/metrics.json: {cache: false}
  plot:
    foreach: ${learners}
    do:
      wdir: ../..
      cmd: python -m stages.online.plot ${item} planning
      deps:
        - reports/planning/${item}/curves/train.csv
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
        - reports/planning/${item}/plots
  report:
    foreach: ${learners}
    do:
      wdir: ../..
      cmd: python -m stages.planning.report ${item}
      always_changed: true
      deps:
        - data/planning/settings/${item}/all.json
        - data/planning/${item}
        - reports/planning/${item}/metrics.json
        - reports/planning/${item}/curves
        - reports/planning/${item}/plots
        - reports/planning/${item}/timings
        - stages/planning/report.py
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
        - stages/online/report.py
        - pipeline/runtime/__init__.py
        - stages/__init__.py
