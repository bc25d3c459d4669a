# Learning from preferences; docs/explanation/preferences.md. It is laid out like stages/online/dvc.yaml.
stages:
  validate:
    wdir: ../..
    cmd: python -m stages.validate preferences
    always_changed: true
    params:
      - task
      - seed
      - stages/preferences/params.yaml:
    outs:
      - data/preferences/settings: {cache: false, persist: true}
  train:
    foreach: ${learners}
    do:
      wdir: ../..
      cmd: python -m stages.run preferences train ${item}
      deps:
        - data/preferences/settings/${item}/train.json
      outs:
        - data/preferences/${item}/policy.safetensors
        - data/preferences/${item}/snapshots
        - data/preferences/${item}/preferences.h5
        - data/preferences/${item}/reward_model.safetensors
        - reports/preferences/${item}/timings/train.json
      plots:
        - reports/preferences/${item}/curves/train.csv: {x: step, y: return, title: Return in training}
  evaluate:
    foreach: ${learners}
    do:
      wdir: ../..
      cmd: python -m stages.run preferences evaluate ${item}
      deps:
        - data/preferences/settings/${item}/evaluate.json
        - data/preferences/${item}/policy.safetensors
        - data/preferences/${item}/preferences.h5
      outs:
        - reports/preferences/${item}/timings/evaluate.json
      metrics:
        - reports/preferences/${item}/metrics.json: {cache: false}
  plot:
    foreach: ${learners}
    do:
      wdir: ../..
      cmd: python -m stages.plot preferences ${item}
      deps:
        - data/preferences/settings/${item}/plot.json
        - reports/preferences/${item}/curves/train.csv
      outs:
        - reports/preferences/${item}/plots
  report:
    foreach: ${learners}
    do:
      wdir: ../..
      cmd: python -m stages.report preferences ${item}
      always_changed: true
      deps:
        - data/preferences/settings/${item}/all.json
        - data/preferences/${item}/policy.safetensors
        - reports/preferences/${item}/metrics.json
        - reports/preferences/${item}/curves
        - reports/preferences/${item}/plots
        - reports/preferences/${item}/timings
