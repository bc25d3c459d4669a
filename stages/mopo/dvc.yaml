# MOPO; docs/explanation/model-based.md. It is laid out like stages/online/dvc.yaml,
# and takes its data and its baseline from the main pipeline's stages.
stages:
  validate:
    wdir: ../..
    cmd: python -m stages.validate mopo
    always_changed: true
    params:
      - task
      - seed
      - stages/mopo/params.yaml:
    outs:
      - data/mopo/settings: {cache: false, persist: true}
  ensemble:
    foreach: ${learners}
    do:
      wdir: ../..
      cmd: python -m stages.run mopo ensemble ${item}
      deps:
        - data/mopo/settings/${item}/ensemble.json
        - data/prepared/task.json
        - data/prepared/train.h5
        - data/prepared/holdout.h5
        - data/rewards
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
      cmd: python -m stages.run mopo train ${item}
      deps:
        - data/mopo/settings/${item}/train.json
        - data/prepared
        - data/rewards
        - data/mopo/${item}/ensemble.safetensors
      outs:
        - data/mopo/${item}/policy.safetensors
        - reports/mopo/${item}/timings/train.json
      plots:
        - reports/mopo/${item}/curves/train.csv: {x: step, y: value, title: The critics' value}
  evaluate:
    foreach: ${learners}
    do:
      wdir: ../..
      cmd: python -m stages.run mopo evaluate ${item}
      deps:
        - data/mopo/settings/${item}/evaluate.json
        - data/prepared
        - data/models/baselines
        - data/mopo/${item}/ensemble.safetensors
        - data/mopo/${item}/policy.safetensors
      outs:
        - reports/mopo/${item}/timings/evaluate.json
      metrics:
        - reports/mopo/${item}/metrics.json: {cache: false}
  plot:
    foreach: ${learners}
    do:
      wdir: ../..
      cmd: python -m stages.plot mopo ${item}
      deps:
        - data/mopo/settings/${item}/plot.json
        - reports/mopo/${item}/curves/train.csv
      outs:
        - reports/mopo/${item}/plots
  report:
    foreach: ${learners}
    do:
      wdir: ../..
      cmd: python -m stages.report mopo ${item}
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
