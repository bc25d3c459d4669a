# OPRL; docs/explanation/oprl.md. It is laid out like stages/online/dvc.yaml,
# and takes its data and the clone of the logs from the main pipeline's stages.
stages:
  validate:
    wdir: ../..
    cmd: python -m stages.validate oprl
    always_changed: true
    params:
      - task
      - seed
      - stages/oprl/params.yaml:
    outs:
      - data/oprl/settings: {cache: false, persist: true}
  reward:
    foreach: ${learners}
    do:
      wdir: ../..
      cmd: python -m stages.run oprl reward ${item}
      deps:
        - data/oprl/settings/${item}/reward.json
        - data/prepared/task.json
        - data/prepared/train.h5
        - data/rewards
      outs:
        - data/oprl/${item}/preferences.h5
        - data/oprl/${item}/reward_model.safetensors
        - reports/oprl/${item}/timings/reward.json
      metrics:
        - reports/oprl/${item}/reward.json: {cache: false}
  ensemble:
    foreach: ${learners}
    do:
      wdir: ../..
      cmd: python -m stages.run oprl ensemble ${item}
      deps:
        - data/oprl/settings/${item}/ensemble.json
        - data/system.json
        - data/prepared/train.h5
        - data/prepared/holdout.h5
        - data/prepared/statistics.json
      outs:
        - data/oprl/${item}/ensemble.safetensors
        - reports/oprl/${item}/curves/ensemble.csv
        - reports/oprl/${item}/curves/model_error.csv
        - reports/oprl/${item}/timings/ensemble.json
      metrics:
        - reports/oprl/${item}/ensemble.json: {cache: false}
  train:
    foreach: ${learners}
    do:
      wdir: ../..
      cmd: python -m stages.run oprl train ${item}
      deps:
        - data/oprl/settings/${item}/train.json
        - data/prepared
        - data/models/baselines
        - data/oprl/${item}/preferences.h5
        - data/oprl/${item}/reward_model.safetensors
        - reports/oprl/${item}/reward.json
        - data/oprl/${item}/ensemble.safetensors
      outs:
        - data/oprl/${item}/policy.safetensors
        - data/oprl/${item}/policy.verdict.json
        - data/oprl/${item}/bc_preferred.safetensors
        - data/oprl/${item}/imagined.svg
        - reports/oprl/${item}/timings/train.json
      metrics:
        - reports/oprl/${item}/imagined.json: {cache: false}
      plots:
        - reports/oprl/${item}/curves/train.csv: {x: step, y: imagined_reward, title: Imagined reward}
  evaluate:
    foreach: ${learners}
    do:
      wdir: ../..
      cmd: python -m stages.run oprl evaluate ${item}
      deps:
        - data/oprl/settings/${item}/evaluate.json
        - data/prepared
        - data/models/baselines
        - data/oprl/${item}/bc_preferred.safetensors
        - data/oprl/${item}/policy.safetensors
      outs:
        - reports/oprl/${item}/timings/evaluate.json
      metrics:
        - reports/oprl/${item}/metrics.json: {cache: false}
  plot:
    foreach: ${learners}
    do:
      wdir: ../..
      cmd: python -m stages.plot oprl ${item}
      deps:
        - data/oprl/settings/${item}/plot.json
        - reports/oprl/${item}/curves/train.csv
      outs:
        - reports/oprl/${item}/plots
  report:
    foreach: ${learners}
    do:
      wdir: ../..
      cmd: python -m stages.report oprl ${item}
      always_changed: true
      deps:
        - data/oprl/settings/${item}/all.json
        - data/prepared/summary.json
        - data/oprl/${item}/policy.safetensors
        - data/oprl/${item}/policy.verdict.json
        - reports/oprl/${item}/reward.json
        - reports/oprl/${item}/ensemble.json
        - reports/oprl/${item}/imagined.json
        - reports/oprl/${item}/metrics.json
        - reports/oprl/${item}/curves
        - reports/oprl/${item}/plots
        - reports/oprl/${item}/timings
