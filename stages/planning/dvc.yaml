# Planning; docs/explanation/planning.md. It is laid out like stages/online/dvc.yaml.
stages:
  validate:
    wdir: ../..
    cmd: python -m stages.validate planning
    always_changed: true
    params:
      - seed
      - stages/planning/params.yaml:
    outs:
      - data/planning/settings: {cache: false, persist: true}
  train:
    foreach: ${learners}
    do:
      wdir: ../..
      cmd: python -m stages.run planning train ${item}
      deps:
        - data/planning/settings/${item}/train.json
      outs:
        - data/planning/${item}
        - reports/planning/${item}/timings/train.json
      plots:
        - reports/planning/${item}/curves/train.csv: {x: step, y: reward, title: Reward per step}
  evaluate:
    foreach: ${learners}
    do:
      wdir: ../..
      cmd: python -m stages.run planning evaluate ${item}
      deps:
        - data/planning/settings/${item}/evaluate.json
        - reports/planning/${item}/curves/train.csv
        - data/planning/${item}
      outs:
        - reports/planning/${item}/timings/evaluate.json
      metrics:
        - reports/planning/${item}/metrics.json: {cache: false}
  plot:
    foreach: ${learners}
    do:
      wdir: ../..
      cmd: python -m stages.plot planning ${item}
      deps:
        - data/planning/settings/${item}/plot.json
        - reports/planning/${item}/curves/train.csv
      outs:
        - reports/planning/${item}/plots
  report:
    foreach: ${learners}
    do:
      wdir: ../..
      cmd: python -m stages.report planning ${item}
      always_changed: true
      deps:
        - data/planning/settings/${item}/all.json
        - data/planning/${item}
        - reports/planning/${item}/metrics.json
        - reports/planning/${item}/curves
        - reports/planning/${item}/plots
        - reports/planning/${item}/timings
