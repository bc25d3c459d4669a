# MILO. `validate` writes each stage's settings, with a digest of the code that the stage imports.
# So a stage reruns when a value that it reads changes, or a module that it uses.
stages:
  validate:
    desc: Check params.yaml, apply the presets, and hash the data, the teachers and the code.
    cmd: python -m stages.validate
    always_changed: true
    params:
      - params.yaml:
    outs:
      - data/settings: {cache: false, persist: true}

  collect:
    desc: Roll out the shipped teachers, for each data set that has no path.
    cmd: python -m stages.collect
    deps: [data/settings/collect.json]
    params: [task, seed, threads, collect]
    outs: [data/collected, reports/timings/collect.json]

  prepare:
    desc: Check the data, settle the aims, draw the expert subset, and split off a holdout.
    cmd: python -m stages.prepare
    deps: [data/settings/prepare.json, data/collected]
    params: [task, seed, threads, data]
    outs: [data/prepared, data/system.json, data/rewards, reports/timings/prepare.json]

  ensemble:
    desc: Train the dynamics ensemble.
    cmd: python -m stages.ensemble
    deps:
      - data/settings/ensemble.json
      - data/system.json
      - data/prepared/train.h5
      - data/prepared/holdout.h5
      - data/prepared/expert.h5
      - data/prepared/statistics.json
    params: [seed, device, threads, ensemble]
    outs: [data/models/ensemble.safetensors, reports/timings/ensemble.json]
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
      - data/system.json
      - data/prepared/train.h5
      - data/prepared/expert.h5
      - data/models/ensemble.safetensors
    params: [device, threads, threshold]
    outs: [data/models/threshold.json, reports/timings/threshold.json]
    metrics:
      - reports/coverage.json: {cache: false}
    plots:
      - reports/curves/coverage.csv: {x: percentile, y: offline, title: Disagreement on the logs}

  warmstart:
    desc: Clone a first policy.
    cmd: python -m stages.warmstart
    deps:
      - data/settings/warmstart.json
      - data/prepared/summary.json
      - data/prepared/goal.yaml
      - data/prepared/holdout.h5
      - data/prepared/task.json
      - data/prepared/familiarity.safetensors
      - data/prepared/train.h5
      - data/prepared/expert.h5
      - data/prepared/statistics.json
    params: [task, seed, device, threads, warmstart]
    outs: [data/models/warmstart.safetensors, reports/timings/warmstart.json]
    plots:
      - reports/curves/warmstart.csv: {x: step, y: train_loss, title: Warm start}

  baselines:
    desc: Clone the expert pairs, the offline data, and both.
    cmd: python -m stages.baselines
    deps:
      - data/settings/baselines.json
      - data/system.json
      - data/prepared/task.json
      - data/prepared/familiarity.safetensors
      - data/prepared/train.h5
      - data/prepared/expert.h5
      - data/prepared/statistics.json
    params: [task, seed, device, threads, baselines]
    outs: [data/models/baselines, reports/timings/baselines.json]
    plots:
      - reports/curves/bc_expert.csv: {x: step, y: train_loss, title: Cloning the expert pairs}
      - reports/curves/bc_offline.csv: {x: step, y: train_loss, title: Cloning the offline data}
      - reports/curves/bc_both.csv: {x: step, y: train_loss, title: Cloning both}

  optimize:
    desc: Optimise the policy inside the learned model, and deliver it or a safer clone.
    cmd: python -m stages.optimize
    deps:
      - data/settings/optimize.json
      - data/prepared
      - data/models/ensemble.safetensors
      - data/models/threshold.json
      - data/models/warmstart.safetensors
      - data/models/baselines
    params: [task, seed, device, threads, reward, optimize, monitor]
    outs:
      - data/models/policy.safetensors
      - data/models/evidence.json
      - data/models/checkpoints
      - reports/timings/optimize.json
    plots:
      - reports/curves/optimize.csv: {x: step, y: selection_score, title: Score in the model}

  evaluate:
    desc: Give the verdict, and measure real returns and scores if there is a simulator.
    cmd: python -m stages.evaluate
    deps:
      - data/settings/evaluate.json
      - data/prepared
      - data/models/ensemble.safetensors
      - data/models/threshold.json
      - data/models/policy.safetensors
      - data/models/checkpoints
      - data/models/baselines
      - data/models/evidence.json
      - reports/coverage.json
    params: [task, seed, threads, evaluate]
    outs: [data/models/policy.verdict.json, reports/traces.json, reports/timings/evaluate.json]
    metrics:
      - reports/metrics.json: {cache: false}

  plot:
    desc: Draw the PNGs and the charts of the run's page.
    cmd: python -m stages.plot
    deps:
      - data/settings/plot.json
      - data/settings/evaluate.json
      - reports/metrics.json
      - reports/traces.json
      - reports/curves/ensemble.csv
      - reports/curves/model_error.csv
      - reports/curves/coverage.csv
      - reports/curves/optimize.csv
    outs: [reports/charts.json]
    plots: [reports/plots]

  report:
    desc: Keep the run's record in runs/, write its page and its MLflow row, and print the result.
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
      - reports/charts.json
      - reports/timings
