# MBPO; docs/explanation/model-based.md. It is laid out like stages/online/dvc.yaml.
stages:
  validate:
    wdir: ../..
    cmd: python -m stages.validate mbpo
    always_changed: true
    params:
      - task
      - seed
      - stages/mbpo/params.yaml:
    outs:
      - data/mbpo/settings: {cache: false, persist: true}
  train:
    foreach: ${learners}
    do:
      wdir: ../..
      cmd: python -m stages.run mbpo train ${item}
      deps:
        - data/mbpo/settings/${item}/train.json
      outs:
        - data/mbpo/${item}/policy.safetensors
        - data/mbpo/${item}/snapshots
        - data/mbpo/${item}/ensemble.safetensors
        - reports/mbpo/${item}/timings/train.json
      plots:
        - reports/mbpo/${item}/curves/train.csv: {x: step, y: return, title: Return in training}
  evaluate:
    foreach: ${learners}
    do:
      wdir: ../..
      cmd: python -m stages.run mbpo evaluate ${item}
      deps:
        - data/mbpo/settings/${item}/evaluate.json
        - data/mbpo/${item}/policy.safetensors
      outs:
        - reports/mbpo/${item}/timings/evaluate.json
      metrics:
        - reports/mbpo/${item}/metrics.json: {cache: false}
  plot:
    foreach: ${learners}
    do:
      wdir: ../..
      cmd: python -m stages.plot mbpo ${item}
      deps:
        - data/mbpo/settings/${item}/plot.json
        - reports/mbpo/${item}/curves/train.csv
      outs:
        - reports/mbpo/${item}/plots
  report:
    foreach: ${learners}
    do:
      wdir: ../..
      cmd: python -m stages.report mbpo ${item}
      always_changed: true
      deps:
        - data/mbpo/settings/${item}/all.json
        - data/mbpo/${item}/policy.safetensors
        - reports/mbpo/${item}/metrics.json
        - reports/mbpo/${item}/curves
        - reports/mbpo/${item}/plots
        - reports/mbpo/${item}/timings
