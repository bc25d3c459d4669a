# Learning from preferences; docs/preferences.md. It is laid out like stages/online/dvc.yaml.
stages:
  validate:
    wdir: ../..
    cmd: python -m stages.preferences.validate
    always_changed: true
    deps:
      - stages/preferences/validate.py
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
      - stages/preferences/settings.py
      - pipeline/runtime/__init__.py
      - stages/__init__.py
    params:
      - task
      - seed
      - stages/preferences/params.yaml:
    outs:
      - data/preferences/settings: {cache: false}
  train:
    foreach: ${learners}
    do:
      wdir: ../..
      cmd: python -m stages.preferences.train ${item}
      deps:
        - data/preferences/settings/${item}/train.json
        - stages/preferences/train.py
        - pipeline/core/config.py
        - pipeline/core/errors.py
        - pipeline/core/files.py
        - pipeline/core/observations.py
        - pipeline/core/preferences.py
        - pipeline/core/protocols.py
        - pipeline/core/references.py
        - pipeline/core/seeds.py
        - pipeline/core/state.py
        - pipeline/core/statistics.py
        - pipeline/core/tape.py
        - pipeline/core/task.py
        - pipeline/core/types.py
        - pipeline/datasets/columns.py
        - pipeline/datasets/episodes.py
        - pipeline/datasets/store.py
        - pipeline/envs/camera.py
        - pipeline/envs/config.py
        - pipeline/envs/extras.py
        - pipeline/envs/opengl.py
        - pipeline/envs/play.py
        - pipeline/envs/recorder.py
        - pipeline/envs/registry.py
        - pipeline/envs/simulator.py
        - pipeline/envs/spaces.py
        - pipeline/envs/takes.py
        - pipeline/envs/tasks.py
        - pipeline/envs/workers.py
        - pipeline/evaluation/returns.py
        - pipeline/evaluation/video.py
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
        - pipeline/methods/off_policy.py
        - pipeline/methods/on_policy.py
        - pipeline/methods/online.py
        - pipeline/methods/online_config.py
        - pipeline/methods/preferences.py
        - pipeline/methods/preferences_config.py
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
        - pipeline/rewards/config.py
        - pipeline/rewards/novelty.py
        - pipeline/rewards/query_schemes.py
        - pipeline/rewards/reward_model.py
        - pipeline/rewards/scaling.py
        - pipeline/rewards/scripted_teacher.py
        - pipeline/rewards/segments.py
        - pipeline/runtime/adaptation.py
        - pipeline/runtime/answers.py
        - pipeline/runtime/checkpoints.py
        - pipeline/runtime/console.py
        - pipeline/runtime/curves.py
        - pipeline/runtime/digests.py
        - pipeline/runtime/dvc_files.py
        - pipeline/runtime/human_teacher.py
        - pipeline/runtime/label_server.py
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
        - stages/online/train.py
        - stages/preferences/settings.py
        - pipeline/runtime/__init__.py
        - stages/__init__.py
      outs:
        - data/preferences/${item}/policy.safetensors
        - data/preferences/${item}/snapshots
        - data/preferences/${item}/preferences.h5
        - data/preferences/${item}/reward_model.safetensors
        - reports/preferences/${item}/timings/train.json
      plots:
        - reports/preferences/${item}/curves/train.csv: {x: step, y: return, title: Return in training}
  evaluate:
    foreach: ${learners}
    do:
      wdir: ../..
      cmd: python -m stages.preferences.evaluate ${item}
      deps:
        - data/preferences/settings/${item}/evaluate.json
        - data/preferences/${item}/policy.safetensors
        - data/preferences/${item}/preferences.h5
        - stages/preferences/evaluate.py
        - pipeline/core/config.py
        - pipeline/core/errors.py
        - pipeline/core/files.py
        - pipeline/core/observations.py
        - pipeline/core/preferences.py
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
        - stages/online/evaluate.py
        - stages/online/settings.py
        - stages/preferences/settings.py
        - pipeline/runtime/__init__.py
        - stages/__init__.py
      outs:
        - reports/preferences/${item}/timings/evaluate.json
      metrics:
        - reports/preferences/${item}/metrics.json: {cache: false}
  plot:
    foreach: ${learners}
    do:
      wdir: ../..
      cmd: python -m stages.online.plot ${item} preferences
      deps:
        - reports/preferences/${item}/curves/train.csv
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
        - reports/preferences/${item}/plots
  report:
    foreach: ${learners}
    do:
      wdir: ../..
      cmd: python -m stages.preferences.report ${item}
      always_changed: true
      deps:
        - data/preferences/settings/${item}/all.json
        - data/preferences/${item}/policy.safetensors
        - reports/preferences/${item}/metrics.json
        - reports/preferences/${item}/curves
        - reports/preferences/${item}/plots
        - reports/preferences/${item}/timings
        - stages/preferences/report.py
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
        - stages/preferences/settings.py
        - pipeline/runtime/__init__.py
        - stages/__init__.py
