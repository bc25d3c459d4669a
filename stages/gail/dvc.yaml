# Adversarial imitation; docs/explanation/gail.md. It is laid out like stages/online/dvc.yaml.
stages:
  validate:
    wdir: ../..
    cmd: python -m stages.validate gail
    always_changed: true
    params:
      - task
      - seed
      - data.expert
      - stages/gail/params.yaml:
    outs:
      - data/gail/settings: {cache: false, persist: true}
  prepare:
    foreach: ${learners}
    do:
      wdir: ../..
      cmd: python -m stages.run gail prepare ${item}
      deps:
        - data/gail/settings/${item}/prepare.json
      outs:
        - data/gail/${item}/expert.h5
        - data/gail/${item}/expert.json
        - reports/gail/${item}/timings/prepare.json
  baseline:
    foreach: ${learners}
    do:
      wdir: ../..
      cmd: python -m stages.run gail baseline ${item}
      deps:
        - data/gail/settings/${item}/baseline.json
        - data/gail/${item}/expert.h5
      outs:
        - data/gail/${item}/bc_expert.safetensors
        - reports/gail/${item}/curves/bc_expert.csv
        - reports/gail/${item}/timings/baseline.json
  train:
    foreach: ${learners}
    do:
      wdir: ../..
      cmd: python -m stages.run gail train ${item}
      deps:
        - data/gail/settings/${item}/train.json
        - data/gail/${item}/expert.h5
      outs:
        - data/gail/${item}/policy.safetensors
        - data/gail/${item}/snapshots
        - reports/gail/${item}/timings/train.json
      plots:
        - reports/gail/${item}/curves/train.csv: {x: step, y: return, title: Return in training}
  evaluate:
    foreach: ${learners}
    do:
      wdir: ../..
      cmd: python -m stages.run gail evaluate ${item}
      deps:
        - data/gail/settings/${item}/evaluate.json
        - data/gail/${item}/expert.json
        - data/gail/${item}/policy.safetensors
        - data/gail/${item}/bc_expert.safetensors
      outs:
        - reports/gail/${item}/timings/evaluate.json
      metrics:
        - reports/gail/${item}/metrics.json: {cache: false}
  plot:
    foreach: ${learners}
    do:
      wdir: ../..
      cmd: python -m stages.plot gail ${item}
      deps:
        - data/gail/settings/${item}/plot.json
        - reports/gail/${item}/curves/train.csv
      outs:
        - reports/gail/${item}/plots
  report:
    foreach: ${learners}
    do:
      wdir: ../..
      cmd: python -m stages.report gail ${item}
      always_changed: true
      deps:
        - data/gail/settings/${item}/all.json
        - data/gail/settings/${item}/prepare.json
        - data/gail/${item}/expert.json
        - data/gail/${item}/policy.safetensors
        - reports/gail/${item}/metrics.json
        - reports/gail/${item}/curves
        - reports/gail/${item}/plots
        - reports/gail/${item}/timings
