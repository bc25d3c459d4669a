# Trains the policies in data/teachers. A bare `dvc repro` skips it; run, for one task:
#   ./run dvc repro stages/teachers/dvc.yaml:ship@walker2d
stages:
  validate:
    wdir: ../..
    cmd: python -m stages.teachers.digests
    always_changed: true
    outs:
      - data/teacher_code: {cache: false, persist: true}
  train:
    foreach: &tasks [hopper, walker2d, halfcheetah, ant, humanoid, pendulum]
    do:
      wdir: ../..
      cmd: python -m stages.teachers.train ${item}
      deps:
        - data/teacher_code/train.json
      params:
        - stages/teachers/params.yaml: ["${item}.seed", "${item}.train"]
      outs:
        # Not cached, so that `dvc checkout` and `dvc pull` do not ask for teachers never trained.
        - data/teacher_snapshots/${item}: {cache: false}
  ship:
    foreach: *tasks
    do:
      wdir: ../..
      cmd: python -m stages.teachers.ship ${item}
      deps:
        - data/teacher_code/ship.json
        - data/teacher_snapshots/${item}
      params:
        - stages/teachers/params.yaml: ["${item}.seed", "${item}.ship"]
      outs:
        # In git. They persist, so that a failed run leaves the shipped ones in place.
        - data/teachers/${item}: {cache: false, persist: true}
