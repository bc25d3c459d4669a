# Imitation from observation; docs/explanation/observation.md. It is laid out like stages/online/dvc.yaml.
stages:
  validate:
    wdir: ../..
    cmd: python -m stages.validate observation
    always_changed: true
    params:
      - task
      - seed
      - data.expert
      - stages/observation/params.yaml:
    outs:
      - data/observation/settings: {cache: false, persist: true}
  prepare:
    foreach: ${learners}
    do:
      wdir: ../..
      cmd: python -m stages.run observation prepare ${item}
      deps:
        - data/observation/settings/${item}/prepare.json
      outs:
        - data/observation/${item}/expert.h5
        - data/observation/${item}/expert.json
        - reports/observation/${item}/timings/prepare.json
  train:
    foreach: ${learners}
    do:
      wdir: ../..
      cmd: python -m stages.run observation train ${item}
      deps:
        - data/observation/settings/${item}/train.json
        - data/observation/${item}/expert.h5
        - data/observation/${item}/expert.json
      outs:
        - data/observation/${item}/policy.safetensors
        - data/observation/${item}/first.safetensors
        - data/observation/${item}/last.safetensors
        - data/observation/${item}/inverse.safetensors
        - reports/observation/${item}/timings/train.json
      plots:
        - reports/observation/${item}/curves/train.csv: {x: env_steps, y: real_return, title: Return in training}
  evaluate:
    foreach: ${learners}
    do:
      wdir: ../..
      cmd: python -m stages.run observation evaluate ${item}
      deps:
        - data/observation/settings/${item}/evaluate.json
        - data/observation/${item}/expert.json
        - data/observation/${item}/policy.safetensors
        - data/observation/${item}/first.safetensors
        - data/observation/${item}/last.safetensors
        - reports/observation/${item}/curves/train.csv
      outs:
        - reports/observation/${item}/timings/evaluate.json
      metrics:
        - reports/observation/${item}/metrics.json: {cache: false}
  plot:
    foreach: ${learners}
    do:
      wdir: ../..
      cmd: python -m stages.plot observation ${item}
      deps:
        - data/observation/settings/${item}/plot.json
        - reports/observation/${item}/curves/train.csv
      outs:
        - reports/observation/${item}/plots
  report:
    foreach: ${learners}
    do:
      wdir: ../..
      cmd: python -m stages.report observation ${item}
      always_changed: true
      deps:
        - data/observation/settings/${item}/all.json
        - data/observation/settings/${item}/prepare.json
        - data/observation/${item}/expert.json
        - data/observation/${item}/policy.safetensors
        - reports/observation/${item}/metrics.json
        - reports/observation/${item}/curves
        - reports/observation/${item}/plots
        - reports/observation/${item}/timings
