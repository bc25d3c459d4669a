# Trains the policies in data/teachers. A bare `dvc repro` skips it; run, for one task:
#   ./run dvc repro stages/teachers/dvc.yaml:ship@walker2d
stages:
  train:
    foreach: &tasks [hopper, walker2d, halfcheetah, ant, humanoid, pendulum]
    do:
      wdir: ../..
      cmd: python -m stages.teachers.train ${item}
      deps:
        - stages/teachers/train.py
        - pipeline/core/config.py
        - pipeline/core/errors.py
        - pipeline/core/files.py
        - pipeline/core/observations.py
        - pipeline/core/protocols.py
        - pipeline/core/references.py
        - pipeline/core/seeds.py
        - pipeline/core/state.py
        - pipeline/core/statistics.py
        - pipeline/core/task.py
        - pipeline/core/types.py
        - pipeline/envs/config.py
        - pipeline/envs/extras.py
        - pipeline/envs/registry.py
        - pipeline/envs/simulator.py
        - pipeline/envs/spaces.py
        - pipeline/envs/tasks.py
        - pipeline/learners/actor_critic.py
        - pipeline/learners/cloning_term.py
        - pipeline/learners/config.py
        - pipeline/learners/critic.py
        - pipeline/learners/npg.py
        - pipeline/learners/policy_gradient.py
        - pipeline/learners/ppo.py
        - pipeline/learners/reconstruction.py
        - pipeline/learners/samples.py
        - pipeline/maths/advantages.py
        - pipeline/maths/linear.py
        - pipeline/methods/on_policy.py
        - pipeline/methods/teacher.py
        - pipeline/methods/teacher_config.py
        - pipeline/nets/actor.py
        - pipeline/nets/attention.py
        - pipeline/nets/backbone.py
        - pipeline/nets/descent.py
        - pipeline/nets/distributions.py
        - pipeline/nets/mlp.py
        - pipeline/nets/normaliser.py
        - pipeline/nets/policy.py
        - pipeline/nets/precision.py
        - pipeline/nets/taps.py
        - pipeline/nets/trunk.py
        - pipeline/nets/weights.py
        - pipeline/runtime/adaptation.py
        - pipeline/runtime/checkpoints.py
        - pipeline/runtime/console.py
        - pipeline/runtime/curves.py
        - pipeline/runtime/digests.py
        - pipeline/runtime/dvc_files.py
        - pipeline/runtime/layout.py
        - pipeline/runtime/provenance.py
        - pipeline/runtime/resume.py
        - pipeline/runtime/snapshots.py
        - pipeline/runtime/stage.py
        - pipeline/runtime/store.py
        - pipeline/runtime/store_location.py
        - pipeline/runtime/tracking.py
        - pipeline/runtime/validation.py
        - stages/teachers/settings.py
        - pipeline/runtime/__init__.py
        - stages/__init__.py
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
        - data/teacher_snapshots/${item}
        - stages/teachers/ship.py
        - pipeline/core/config.py
        - pipeline/core/errors.py
        - pipeline/core/files.py
        - pipeline/core/observations.py
        - pipeline/core/protocols.py
        - pipeline/core/references.py
        - pipeline/core/seeds.py
        - pipeline/core/state.py
        - pipeline/core/statistics.py
        - pipeline/core/task.py
        - pipeline/core/types.py
        - pipeline/envs/config.py
        - pipeline/envs/extras.py
        - pipeline/envs/play.py
        - pipeline/envs/registry.py
        - pipeline/envs/simulator.py
        - pipeline/envs/spaces.py
        - pipeline/envs/tasks.py
        - pipeline/envs/workers.py
        - pipeline/evaluation/returns.py
        - pipeline/learners/config.py
        - pipeline/methods/collection.py
        - pipeline/methods/teacher_config.py
        - pipeline/methods/teacher_selection.py
        - pipeline/nets/actor.py
        - pipeline/nets/attention.py
        - pipeline/nets/backbone.py
        - pipeline/nets/distributions.py
        - pipeline/nets/mlp.py
        - pipeline/nets/normaliser.py
        - pipeline/nets/policy.py
        - pipeline/nets/precision.py
        - pipeline/nets/taps.py
        - pipeline/nets/trunk.py
        - pipeline/nets/weights.py
        - pipeline/runtime/adaptation.py
        - pipeline/runtime/console.py
        - pipeline/runtime/curves.py
        - pipeline/runtime/digests.py
        - pipeline/runtime/dvc_files.py
        - pipeline/runtime/layout.py
        - pipeline/runtime/provenance.py
        - pipeline/runtime/resume.py
        - pipeline/runtime/snapshots.py
        - pipeline/runtime/stage.py
        - pipeline/runtime/store.py
        - pipeline/runtime/store_location.py
        - pipeline/runtime/tracking.py
        - pipeline/runtime/validation.py
        - stages/teachers/settings.py
        - pipeline/runtime/__init__.py
        - stages/__init__.py
      params:
        - stages/teachers/params.yaml: ["${item}.seed", "${item}.ship"]
      outs:
        # In git. They persist, so that a failed run leaves the shipped ones in place.
        - data/teachers/${item}: {cache: false, persist: true}
