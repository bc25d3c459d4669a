# Rounds of real trials; docs/how-to/trials.md. `understudy refine` lists each in params.yaml, and runs it.
# A round depends on no params or code: its policies have been on the machine, and must not change.
stages:
  round:
    foreach: ${rounds}
    do:
      wdir: ../..
      cmd: python -m stages.refine.round ${key}
      deps:
        - data/trials/${key}
        - data/refine/${item.offline}/data
        - data/refine/${item.parent}/round.json
        - data/refine/${item.parent}/candidates
      outs:
        - data/refine/${key}
        - reports/refine/${key}/curves
        - reports/refine/${key}/plots
        - reports/refine/${key}/timings
        - reports/refine/${key}/report.html
      metrics:
        - reports/refine/${key}/metrics.json: {cache: false}
