# Online learners and graded data sets; docs/explanation/online.md. A bare `dvc repro` skips it.
# Only the listed `learners` have stages, and none is listed at first: `dvc pull`, `dvc checkout`
# and `dvc exp apply` fail on a cached output that was never made.
stages:
  validate:
    wdir: ../..
    cmd: python -m stages.validate online
    always_changed: true
    params:
      - task
      - seed
      - stages/online/params.yaml:
    outs:
      - data/online/settings: {cache: false, persist: true}
  train:
    foreach: ${learners}
    do:
      wdir: ../..
      cmd: python -m stages.run online train ${item}
      deps:
        - data/online/settings/${item}/train.json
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
      cmd: python -m stages.run online evaluate ${item}
      deps:
        - data/online/settings/${item}/evaluate.json
        - data/online/${item}/policy.safetensors
      outs:
        - reports/online/${item}/timings/evaluate.json
      metrics:
        - reports/online/${item}/metrics.json: {cache: false}
  collect:
    foreach: ${learners}
    do:
      wdir: ../..
      cmd: python -m stages.run online collect ${item}
      deps:
        - data/online/settings/${item}/collect.json
        - data/online/${item}/snapshots
        - reports/online/${item}/curves/train.csv
        - reports/online/${item}/metrics.json
      outs:
        - data/online/${item}/sets
        - reports/online/${item}/timings/collect.json
  plot:
    foreach: ${learners}
    do:
      wdir: ../..
      cmd: python -m stages.plot online ${item}
      deps:
        - data/online/settings/${item}/plot.json
        - reports/online/${item}/curves/train.csv
      outs:
        - reports/online/${item}/plots
  report:
    foreach: ${learners}
    do:
      wdir: ../..
      cmd: python -m stages.report online ${item}
      always_changed: true
      deps:
        - data/online/settings/${item}/all.json
        - data/online/${item}/policy.safetensors
        - data/online/${item}/sets
        - reports/online/${item}/metrics.json
        - reports/online/${item}/curves
        - reports/online/${item}/plots
        - reports/online/${item}/timings
