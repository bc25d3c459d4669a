# SEABO; docs/explanation/seabo.md. It is laid out like stages/online/dvc.yaml,
# and takes its data and its baselines from the main pipeline's stages.
stages:
  validate:
    wdir: ../..
    cmd: python -m stages.validate seabo
    always_changed: true
    params:
      - task
      - seed
      - stages/seabo/params.yaml:
    outs:
      - data/seabo/settings: {cache: false, persist: true}
  train:
    foreach: ${learners}
    do:
      wdir: ../..
      cmd: python -m stages.run seabo train ${item}
      deps:
        - data/seabo/settings/${item}/train.json
        - data/prepared
      outs:
        - data/seabo/${item}/policy.safetensors
        - reports/seabo/${item}/timings/train.json
      plots:
        - reports/seabo/${item}/curves/train.csv: {x: step, y: value, title: The critics' value}
  evaluate:
    foreach: ${learners}
    do:
      wdir: ../..
      cmd: python -m stages.run seabo evaluate ${item}
      deps:
        - data/seabo/settings/${item}/evaluate.json
        - data/prepared
        - data/models/baselines
        - data/seabo/${item}/policy.safetensors
      outs:
        - reports/seabo/${item}/timings/evaluate.json
      metrics:
        - reports/seabo/${item}/metrics.json: {cache: false}
  plot:
    foreach: ${learners}
    do:
      wdir: ../..
      cmd: python -m stages.plot seabo ${item}
      deps:
        - data/seabo/settings/${item}/plot.json
        - reports/seabo/${item}/curves/train.csv
      outs:
        - reports/seabo/${item}/plots
  report:
    foreach: ${learners}
    do:
      wdir: ../..
      cmd: python -m stages.report seabo ${item}
      always_changed: true
      deps:
        - data/seabo/settings/${item}/all.json
        - data/prepared/summary.json
        - data/seabo/${item}/policy.safetensors
        - reports/seabo/${item}/metrics.json
        - reports/seabo/${item}/curves
        - reports/seabo/${item}/plots
        - reports/seabo/${item}/timings
