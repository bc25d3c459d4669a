# MILO. Each stage's deps end with the modules it imports; `./run python -m tests.code_deps`
# rewrites those lists, and a test keeps them exact.
stages:
  validate:
    desc: Check params.yaml, apply the presets, and hash the data files and teachers that it names.
    cmd: python -m stages.validate
    always_changed: true
    deps:
      - pipeline/runtime/presets.yaml
      - stages/validate.py
      - pipeline/core/config.py
      - pipeline/core/errors.py
      - pipeline/core/files.py
      - pipeline/core/references.py
      - pipeline/core/statistics.py
      - pipeline/datasets/config.py
      - pipeline/datasets/names.py
      - pipeline/datasets/sources.py
      - pipeline/dynamics/config.py
      - pipeline/envs/config.py
      - pipeline/envs/extras.py
      - pipeline/envs/registry.py
      - pipeline/evaluation/config.py
      - pipeline/learners/config.py
      - pipeline/methods/milo_config.py
      - pipeline/rewards/config.py
      - pipeline/runtime/console.py
      - pipeline/runtime/digests.py
      - pipeline/runtime/layout.py
      - pipeline/runtime/params.py
      - pipeline/runtime/settings.py
      - pipeline/runtime/validation.py
      - pipeline/runtime/__init__.py
      - stages/__init__.py
    params:
      - params.yaml:
    outs:
      - data/settings

  collect:
    desc: Roll out the shipped teachers, for each data set that has no path.
    cmd: python -m stages.collect
    deps:
      - data/settings/collect.json
      - stages/collect.py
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
      - pipeline/datasets/config.py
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
      - pipeline/methods/collection.py
      - pipeline/nets/actor.py
      - pipeline/nets/attention.py
      - pipeline/nets/backbone.py
      - pipeline/nets/distributions.py
      - pipeline/nets/mlp.py
      - pipeline/nets/normaliser.py
      - pipeline/nets/policy.py
      - pipeline/nets/precision.py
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
      - pipeline/runtime/__init__.py
      - stages/__init__.py
    params: [task, seed, threads, collect]
    outs:
      - data/collected
      - reports/timings/collect.json

  prepare:
    desc: Check the data, draw the expert subset, split off a holdout, compute statistics.
    cmd: python -m stages.prepare
    deps:
      - data/settings/prepare.json
      - data/collected
      - stages/prepare.py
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
      - pipeline/datasets/arrays.py
      - pipeline/datasets/arrow.py
      - pipeline/datasets/columns.py
      - pipeline/datasets/config.py
      - pipeline/datasets/csv_cells.py
      - pipeline/datasets/csv_dialect.py
      - pipeline/datasets/endings.py
      - pipeline/datasets/episodes.py
      - pipeline/datasets/episodic.py
      - pipeline/datasets/field_files.py
      - pipeline/datasets/flat.py
      - pipeline/datasets/hdf5.py
      - pipeline/datasets/join.py
      - pipeline/datasets/load.py
      - pipeline/datasets/minari_sets.py
      - pipeline/datasets/names.py
      - pipeline/datasets/npz.py
      - pipeline/datasets/objects.py
      - pipeline/datasets/packed.py
      - pipeline/datasets/prepare.py
      - pipeline/datasets/row_order.py
      - pipeline/datasets/sources.py
      - pipeline/datasets/spaces.py
      - pipeline/datasets/statistics.py
      - pipeline/datasets/store.py
      - pipeline/datasets/tables.py
      - pipeline/datasets/unpickling.py
      - pipeline/dynamics/termination.py
      - pipeline/envs/config.py
      - pipeline/envs/extras.py
      - pipeline/envs/registry.py
      - pipeline/envs/rules.py
      - pipeline/envs/spaces.py
      - pipeline/envs/tasks.py
      - pipeline/maths/kernels.py
      - pipeline/methods/labelling.py
      - pipeline/methods/task_setup.py
      - pipeline/nets/actor.py
      - pipeline/nets/attention.py
      - pipeline/nets/backbone.py
      - pipeline/nets/distributions.py
      - pipeline/nets/fit.py
      - pipeline/nets/inverse.py
      - pipeline/nets/mlp.py
      - pipeline/nets/normaliser.py
      - pipeline/nets/policy.py
      - pipeline/nets/precision.py
      - pipeline/nets/taps.py
      - pipeline/nets/trunk.py
      - pipeline/nets/weights.py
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
      - pipeline/runtime/__init__.py
      - stages/__init__.py
    params: [task, seed, data]
    outs:
      - data/prepared
      - data/rewards
      - reports/timings/prepare.json

  ensemble:
    desc: Train the dynamics ensemble.
    cmd: python -m stages.ensemble
    deps:
      - data/settings/ensemble.json
      - data/prepared/train.h5
      - data/prepared/holdout.h5
      - data/prepared/statistics.json
      - stages/ensemble.py
      - pipeline/core/config.py
      - pipeline/core/errors.py
      - pipeline/core/files.py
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
      - pipeline/dynamics/errors.py
      - pipeline/dynamics/probabilistic.py
      - pipeline/dynamics/probabilistic_training.py
      - pipeline/dynamics/training.py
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
      - stages/probabilistic.py
      - pipeline/runtime/__init__.py
      - stages/__init__.py
    params: [seed, device, threads, ensemble]
    outs:
      - data/models/ensemble.safetensors
      - reports/timings/ensemble.json
    metrics:
      - reports/ensemble.json: {cache: false}
    plots:
      - reports/curves/ensemble.csv: {x: step, y: holdout_loss, title: Ensemble loss}
      - reports/curves/model_error.csv: {x: step, y: model, title: Holdout error by steps predicted}

  threshold:
    desc: Compute the disagreement threshold and the coverage of the expert.
    cmd: python -m stages.threshold
    deps:
      - data/settings/threshold.json
      - data/prepared/train.h5
      - data/prepared/expert.h5
      - data/models/ensemble.safetensors
      - stages/threshold.py
      - pipeline/core/config.py
      - pipeline/core/errors.py
      - pipeline/core/files.py
      - pipeline/core/protocols.py
      - pipeline/core/seeds.py
      - pipeline/core/state.py
      - pipeline/core/statistics.py
      - pipeline/core/task.py
      - pipeline/core/types.py
      - pipeline/datasets/columns.py
      - pipeline/datasets/episodes.py
      - pipeline/datasets/store.py
      - pipeline/dynamics/config.py
      - pipeline/dynamics/coverage.py
      - pipeline/dynamics/ensemble.py
      - pipeline/dynamics/probabilistic.py
      - pipeline/dynamics/stored_ensembles.py
      - pipeline/maths/kernels.py
      - pipeline/nets/mlp.py
      - pipeline/nets/normaliser.py
      - pipeline/nets/precision.py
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
      - pipeline/runtime/__init__.py
      - stages/__init__.py
    params: [device, threads, threshold]
    outs:
      - data/models/threshold.json
      - reports/timings/threshold.json
    metrics:
      - reports/coverage.json: {cache: false}
    plots:
      - reports/curves/coverage.csv: {x: percentile, y: expert, title: Disagreement on expert pairs}

  warmstart:
    desc: Clone a first policy and reset its log std.
    cmd: python -m stages.warmstart
    deps:
      - data/settings/warmstart.json
      - data/prepared/task.json
      - data/prepared/train.h5
      - data/prepared/expert.h5
      - data/prepared/statistics.json
      - stages/warmstart.py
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
      - pipeline/datasets/endings.py
      - pipeline/datasets/episodes.py
      - pipeline/datasets/store.py
      - pipeline/dynamics/termination.py
      - pipeline/envs/config.py
      - pipeline/envs/extras.py
      - pipeline/envs/registry.py
      - pipeline/envs/rules.py
      - pipeline/envs/spaces.py
      - pipeline/envs/tasks.py
      - pipeline/learners/cloning.py
      - pipeline/learners/config.py
      - pipeline/maths/kernels.py
      - pipeline/nets/actor.py
      - pipeline/nets/attention.py
      - pipeline/nets/backbone.py
      - pipeline/nets/distributions.py
      - pipeline/nets/fit.py
      - pipeline/nets/mlp.py
      - pipeline/nets/normaliser.py
      - pipeline/nets/policy.py
      - pipeline/nets/precision.py
      - pipeline/nets/taps.py
      - pipeline/nets/trunk.py
      - pipeline/nets/weights.py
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
      - stages/cloning.py
      - pipeline/runtime/__init__.py
      - stages/__init__.py
    params: [task, seed, device, threads, warmstart]
    outs:
      - data/models/warmstart.safetensors
      - reports/timings/warmstart.json
    plots:
      - reports/curves/warmstart.csv: {x: step, y: train_loss, title: Warm start}

  optimize:
    desc: Optimise the policy inside the learned model.
    cmd: python -m stages.optimize
    deps:
      - data/settings/optimize.json
      - data/prepared
      - data/models/ensemble.safetensors
      - data/models/threshold.json
      - data/models/warmstart.safetensors
      - stages/optimize.py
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
      - pipeline/dynamics/config.py
      - pipeline/dynamics/ensemble.py
      - pipeline/dynamics/model_env.py
      - pipeline/dynamics/probabilistic.py
      - pipeline/dynamics/stored_ensembles.py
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
      - pipeline/evaluation/config.py
      - pipeline/evaluation/monitor.py
      - pipeline/evaluation/returns.py
      - pipeline/learners/actor_critic.py
      - pipeline/learners/cloning_term.py
      - pipeline/learners/config.py
      - pipeline/learners/critic.py
      - pipeline/learners/npg.py
      - pipeline/learners/policy_gradient.py
      - pipeline/learners/ppo.py
      - pipeline/learners/reconstruction.py
      - pipeline/learners/samples.py
      - pipeline/maths/advantages.py
      - pipeline/maths/kernels.py
      - pipeline/maths/linear.py
      - pipeline/methods/milo.py
      - pipeline/methods/milo_config.py
      - pipeline/methods/on_policy.py
      - pipeline/methods/selection.py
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
      - pipeline/nets/taps.py
      - pipeline/nets/trunk.py
      - pipeline/nets/weights.py
      - pipeline/rewards/config.py
      - pipeline/rewards/imitation.py
      - pipeline/rewards/space.py
      - pipeline/runtime/adaptation.py
      - pipeline/runtime/checkpoints.py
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
      - stages/imagination.py
      - pipeline/runtime/__init__.py
      - stages/__init__.py
    params: [task, seed, device, threads, reward, optimize, monitor]
    outs:
      - data/models/policy.safetensors
      - data/models/checkpoints
      - reports/timings/optimize.json
    plots:
      - reports/curves/optimize.csv: {x: step, y: mmd, title: Imagined MMD from the expert}

  baselines:
    desc: Clone the expert pairs, the offline data, and both.
    cmd: python -m stages.baselines
    deps:
      - data/settings/baselines.json
      - data/prepared/task.json
      - data/prepared/train.h5
      - data/prepared/expert.h5
      - data/prepared/statistics.json
      - stages/baselines.py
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
      - pipeline/datasets/endings.py
      - pipeline/datasets/episodes.py
      - pipeline/datasets/store.py
      - pipeline/dynamics/termination.py
      - pipeline/envs/config.py
      - pipeline/envs/extras.py
      - pipeline/envs/registry.py
      - pipeline/envs/rules.py
      - pipeline/envs/spaces.py
      - pipeline/envs/tasks.py
      - pipeline/learners/cloning.py
      - pipeline/learners/config.py
      - pipeline/maths/kernels.py
      - pipeline/nets/actor.py
      - pipeline/nets/attention.py
      - pipeline/nets/backbone.py
      - pipeline/nets/distributions.py
      - pipeline/nets/fit.py
      - pipeline/nets/mlp.py
      - pipeline/nets/normaliser.py
      - pipeline/nets/policy.py
      - pipeline/nets/precision.py
      - pipeline/nets/taps.py
      - pipeline/nets/trunk.py
      - pipeline/nets/weights.py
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
      - stages/cloning.py
      - pipeline/runtime/__init__.py
      - stages/__init__.py
    params: [task, seed, device, threads, baselines]
    outs:
      - data/models/baselines
      - reports/timings/baselines.json
    plots:
      - reports/curves/bc_expert.csv: {x: step, y: train_loss, title: Cloning the expert pairs}
      - reports/curves/bc_offline.csv: {x: step, y: train_loss, title: Cloning the offline data}
      - reports/curves/bc_both.csv: {x: step, y: train_loss, title: Cloning both}

  evaluate:
    desc: Measure real returns and scores.
    cmd: python -m stages.evaluate
    deps:
      - data/settings/evaluate.json
      - data/prepared
      - data/models/ensemble.safetensors
      - data/models/threshold.json
      - data/models/policy.safetensors
      - data/models/checkpoints
      - data/models/baselines
      - stages/evaluate.py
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
      - pipeline/dynamics/config.py
      - pipeline/dynamics/ensemble.py
      - pipeline/dynamics/model_env.py
      - pipeline/dynamics/probabilistic.py
      - pipeline/dynamics/stored_ensembles.py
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
      - pipeline/evaluation/config.py
      - pipeline/evaluation/imagined.py
      - pipeline/evaluation/labels.py
      - pipeline/evaluation/oracle.py
      - pipeline/evaluation/returns.py
      - pipeline/maths/kernels.py
      - pipeline/nets/actor.py
      - pipeline/nets/attention.py
      - pipeline/nets/backbone.py
      - pipeline/nets/distributions.py
      - pipeline/nets/fit.py
      - pipeline/nets/mlp.py
      - pipeline/nets/normaliser.py
      - pipeline/nets/policy.py
      - pipeline/nets/precision.py
      - pipeline/nets/taps.py
      - pipeline/nets/trunk.py
      - pipeline/nets/weights.py
      - pipeline/rewards/config.py
      - pipeline/rewards/space.py
      - pipeline/runtime/adaptation.py
      - pipeline/runtime/checkpoints.py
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
      - stages/imagination.py
      - pipeline/runtime/__init__.py
      - stages/__init__.py
    params: [task, seed, threads, evaluate]
    outs:
      - reports/timings/evaluate.json
    metrics:
      - reports/metrics.json: {cache: false}

  plot:
    desc: Draw the PNGs.
    cmd: python -m stages.plot
    deps:
      - data/settings/evaluate.json
      - reports/metrics.json
      - reports/curves/ensemble.csv
      - reports/curves/model_error.csv
      - reports/curves/coverage.csv
      - reports/curves/optimize.csv
      - stages/plot.py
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
    plots:
      - reports/plots

  report:
    desc: Write the experiment's MLflow row and print the result.
    cmd: python -m stages.report
    always_changed: true
    deps:
      - data/settings/all.json
      - data/settings/warmstart.json
      - data/settings/optimize.json
      - data/models/policy.safetensors
      - data/prepared/summary.json
      - data/models/threshold.json
      - reports/metrics.json
      - reports/ensemble.json
      - reports/coverage.json
      - reports/curves
      - reports/plots
      - reports/timings
      - stages/report.py
      - pipeline/core/config.py
      - pipeline/core/errors.py
      - pipeline/core/files.py
      - pipeline/core/references.py
      - pipeline/core/seeds.py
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
      - pipeline/evaluation/config.py
      - pipeline/evaluation/groups.py
      - pipeline/evaluation/labels.py
      - pipeline/evaluation/table.py
      - pipeline/learners/config.py
      - pipeline/methods/milo_config.py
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
      - pipeline/rewards/config.py
      - pipeline/runtime/adaptation.py
      - pipeline/runtime/console.py
      - pipeline/runtime/curves.py
      - pipeline/runtime/digests.py
      - pipeline/runtime/dvc_files.py
      - pipeline/runtime/experiment_row.py
      - pipeline/runtime/git.py
      - pipeline/runtime/layout.py
      - pipeline/runtime/mlflow_model.py
      - pipeline/runtime/outbox.py
      - pipeline/runtime/params.py
      - pipeline/runtime/provenance.py
      - pipeline/runtime/resume.py
      - pipeline/runtime/settings.py
      - pipeline/runtime/store.py
      - pipeline/runtime/store_location.py
      - pipeline/runtime/tracking.py
      - pipeline/runtime/validation.py
      - pipeline/runtime/views.py
      - pipeline/runtime/__init__.py
      - stages/__init__.py
