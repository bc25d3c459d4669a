# MOPO; docs/model-based.md. It is laid out like stages/online/dvc.yaml,
# and takes its data and its baseline from the main pipeline's stages.
stages:
  validate:
    wdir: ../..
    cmd: python -m stages.mopo.validate
    always_changed: true
    deps:
      - stages/mopo/validate.py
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
      - pipeline/methods/model_based_config.py
      - pipeline/methods/online_checks.py
      - pipeline/methods/online_config.py
      - pipeline/methods/preferences_config.py
      - pipeline/planning/config.py
      - pipeline/rewards/config.py
      - pipeline/runtime/console.py
      - pipeline/runtime/digests.py
      - pipeline/runtime/layout.py
      - pipeline/runtime/mopo_params.py
      - pipeline/runtime/online_params.py
      - pipeline/runtime/params.py
      - pipeline/runtime/settings.py
      - pipeline/runtime/validation.py
      - pipeline/runtime/__init__.py
      - stages/__init__.py
    params:
      - task
      - seed
      - stages/mopo/params.yaml:
    outs:
      - data/mopo/settings: {cache: false}
  ensemble:
    foreach: ${learners}
    do:
      wdir: ../..
      cmd: python -m stages.mopo.ensemble ${item}
      deps:
        - data/mopo/settings/${item}/ensemble.json
        - data/prepared/task.json
        - data/prepared/train.h5
        - data/prepared/holdout.h5
        - data/rewards
        - stages/mopo/ensemble.py
        - pipeline/core/config.py
        - pipeline/core/errors.py
        - pipeline/core/files.py
        - pipeline/core/observations.py
        - pipeline/core/references.py
        - pipeline/core/seeds.py
        - pipeline/core/state.py
        - pipeline/core/statistics.py
        - pipeline/core/task.py
        - pipeline/core/types.py
        - pipeline/datasets/columns.py
        - pipeline/datasets/episodes.py
        - pipeline/datasets/store.py
        - pipeline/dynamics/config.py
        - pipeline/dynamics/ensemble.py
        - pipeline/dynamics/probabilistic.py
        - pipeline/dynamics/probabilistic_training.py
        - pipeline/envs/config.py
        - pipeline/envs/extras.py
        - pipeline/envs/registry.py
        - pipeline/envs/spaces.py
        - pipeline/envs/tasks.py
        - pipeline/maths/kernels.py
        - pipeline/nets/fit.py
        - pipeline/nets/mlp.py
        - pipeline/nets/normaliser.py
        - pipeline/nets/precision.py
        - pipeline/nets/soap.py
        - pipeline/nets/taps.py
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
        - stages/mopo/settings.py
        - stages/online/settings.py
        - stages/probabilistic.py
        - pipeline/runtime/__init__.py
        - stages/__init__.py
      outs:
        - data/mopo/${item}/ensemble.safetensors
        - reports/mopo/${item}/curves/ensemble.csv
        - reports/mopo/${item}/timings/ensemble.json
      metrics:
        - reports/mopo/${item}/ensemble.json: {cache: false}
  train:
    foreach: ${learners}
    do:
      wdir: ../..
      cmd: python -m stages.mopo.train ${item}
      deps:
        - data/mopo/settings/${item}/train.json
        - data/prepared
        - data/rewards
        - data/mopo/${item}/ensemble.safetensors
        - stages/mopo/train.py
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
        - pipeline/datasets/endings.py
        - pipeline/datasets/episodes.py
        - pipeline/datasets/store.py
        - pipeline/dynamics/branches.py
        - pipeline/dynamics/config.py
        - pipeline/dynamics/ensemble.py
        - pipeline/dynamics/model_env.py
        - pipeline/dynamics/probabilistic.py
        - pipeline/dynamics/termination.py
        - pipeline/envs/config.py
        - pipeline/envs/extras.py
        - pipeline/envs/play.py
        - pipeline/envs/recorder.py
        - pipeline/envs/registry.py
        - pipeline/envs/rules.py
        - pipeline/envs/simulator.py
        - pipeline/envs/spaces.py
        - pipeline/envs/tasks.py
        - pipeline/envs/workers.py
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
        - pipeline/maths/kernels.py
        - pipeline/maths/kronecker.py
        - pipeline/maths/linear.py
        - pipeline/methods/imagined_replay.py
        - pipeline/methods/model_based_config.py
        - pipeline/methods/mopo.py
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
        - pipeline/nets/fit.py
        - pipeline/nets/mlp.py
        - pipeline/nets/normaliser.py
        - pipeline/nets/policy.py
        - pipeline/nets/precision.py
        - pipeline/nets/squashed.py
        - pipeline/nets/state_dependent.py
        - pipeline/nets/taps.py
        - pipeline/nets/trunk.py
        - pipeline/nets/weights.py
        - pipeline/planning/config.py
        - pipeline/rewards/scaling.py
        - pipeline/runtime/adaptation.py
        - pipeline/runtime/console.py
        - pipeline/runtime/curves.py
        - pipeline/runtime/digests.py
        - pipeline/runtime/dvc_files.py
        - pipeline/runtime/layout.py
        - pipeline/runtime/prepared_task.py
        - pipeline/runtime/provenance.py
        - pipeline/runtime/resume.py
        - pipeline/runtime/snapshots.py
        - pipeline/runtime/stage.py
        - pipeline/runtime/store.py
        - pipeline/runtime/store_location.py
        - pipeline/runtime/tracking.py
        - pipeline/runtime/validation.py
        - stages/mopo/settings.py
        - stages/online/settings.py
        - pipeline/runtime/__init__.py
        - stages/__init__.py
      outs:
        - data/mopo/${item}/policy.safetensors
        - reports/mopo/${item}/timings/train.json
      plots:
        - reports/mopo/${item}/curves/train.csv: {x: step, y: value, title: The critics' value}
  evaluate:
    foreach: ${learners}
    do:
      wdir: ../..
      cmd: python -m stages.mopo.evaluate ${item}
      deps:
        - data/mopo/settings/${item}/evaluate.json
        - data/prepared
        - data/models/baselines
        - data/mopo/${item}/ensemble.safetensors
        - data/mopo/${item}/policy.safetensors
        - stages/mopo/evaluate.py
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
        - pipeline/core/worlds.py
        - pipeline/datasets/columns.py
        - pipeline/datasets/endings.py
        - pipeline/datasets/episodes.py
        - pipeline/datasets/store.py
        - pipeline/dynamics/config.py
        - pipeline/dynamics/ensemble.py
        - pipeline/dynamics/model_world.py
        - pipeline/dynamics/probabilistic.py
        - pipeline/dynamics/termination.py
        - pipeline/envs/config.py
        - pipeline/envs/extras.py
        - pipeline/envs/play.py
        - pipeline/envs/registry.py
        - pipeline/envs/rules.py
        - pipeline/envs/simulator.py
        - pipeline/envs/spaces.py
        - pipeline/envs/tasks.py
        - pipeline/envs/workers.py
        - pipeline/evaluation/returns.py
        - pipeline/learners/config.py
        - pipeline/maths/kernels.py
        - pipeline/methods/online_config.py
        - pipeline/nets/actor.py
        - pipeline/nets/attention.py
        - pipeline/nets/backbone.py
        - pipeline/nets/distributions.py
        - pipeline/nets/fit.py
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
        - pipeline/planning/config.py
        - pipeline/planning/mppi.py
        - pipeline/runtime/adaptation.py
        - pipeline/runtime/console.py
        - pipeline/runtime/curves.py
        - pipeline/runtime/digests.py
        - pipeline/runtime/dvc_files.py
        - pipeline/runtime/layout.py
        - pipeline/runtime/prepared_task.py
        - pipeline/runtime/provenance.py
        - pipeline/runtime/resume.py
        - pipeline/runtime/snapshots.py
        - pipeline/runtime/stage.py
        - pipeline/runtime/store.py
        - pipeline/runtime/store_location.py
        - pipeline/runtime/tracking.py
        - pipeline/runtime/validation.py
        - stages/mopo/settings.py
        - stages/online/evaluate.py
        - stages/online/settings.py
        - pipeline/runtime/__init__.py
        - stages/__init__.py
      outs:
        - reports/mopo/${item}/timings/evaluate.json
      metrics:
        - reports/mopo/${item}/metrics.json: {cache: false}
  plot:
    foreach: ${learners}
    do:
      wdir: ../..
      cmd: python -m stages.online.plot ${item} mopo Updates
      deps:
        - reports/mopo/${item}/curves/train.csv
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
        - reports/mopo/${item}/plots
  report:
    foreach: ${learners}
    do:
      wdir: ../..
      cmd: python -m stages.mopo.report ${item}
      always_changed: true
      deps:
        - data/mopo/settings/${item}/all.json
        - data/prepared/summary.json
        - reports/mopo/${item}/ensemble.json
        - data/mopo/${item}/policy.safetensors
        - reports/mopo/${item}/metrics.json
        - reports/mopo/${item}/curves
        - reports/mopo/${item}/plots
        - reports/mopo/${item}/timings
        - stages/mopo/report.py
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
