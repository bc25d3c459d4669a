# IMPALA; docs/explanation/impala.md. It is laid out like stages/online/dvc.yaml.
stages:
  validate:
    wdir: ../..
    cmd: python -m stages.validate impala
    always_changed: true
    params:
      - task
      - seed
      - stages/impala/params.yaml:
    outs:
      - data/impala/settings: {cache: false, persist: true}
  train:
    foreach: ${learners}
    do:
      wdir: ../..
      cmd: python -m stages.run impala train ${item}
      deps:
        - data/impala/settings/${item}/train.json
      outs:
        - data/impala/${item}/policy.safetensors
        - data/impala/${item}/snapshots
        - reports/impala/${item}/timings/train.json
      plots:
        - reports/impala/${item}/curves/train.csv: {x: step, y: return, title: Return in training}
  evaluate:
    foreach: ${learners}
    do:
      wdir: ../..
      cmd: python -m stages.run impala evaluate ${item}
      deps:
        - data/impala/settings/${item}/evaluate.json
        - data/impala/${item}/policy.safetensors
        - reports/impala/${item}/curves/train.csv
      outs:
        - reports/impala/${item}/timings/evaluate.json
      metrics:
        - reports/impala/${item}/metrics.json: {cache: false}
  plot:
    foreach: ${learners}
    do:
      wdir: ../..
      cmd: python -m stages.plot impala ${item}
      deps:
        - data/impala/settings/${item}/plot.json
        - reports/impala/${item}/curves/train.csv
      outs:
        - reports/impala/${item}/plots
  report:
    foreach: ${learners}
    do:
      wdir: ../..
      cmd: python -m stages.report impala ${item}
      always_changed: true
      deps:
        - data/impala/settings/${item}/all.json
        - data/impala/${item}/policy.safetensors
        - reports/impala/${item}/metrics.json
        - reports/impala/${item}/curves
        - reports/impala/${item}/plots
        - reports/impala/${item}/timings
