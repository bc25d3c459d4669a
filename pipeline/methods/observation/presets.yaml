# ../common/presets.yaml explains the sections.
learners:
  abco: &abco {resample: true, inverse: {attention: true}, policy: {attention: true}}
  iupe: {<<: *abco, sample: true}
actions:
  continuous:
    random_episodes: 50
    episodes: 10
    success: {trial_episodes: 4}
    inverse: {features: 128, hidden: [128], steps: 600}
    policy: {features: 128, hidden: [128], steps: 600}
traits:
  pictures:
    iterations: 14
    random_episodes: 40
    inverse: &pictures {encoder: conv, features: 128, hidden: [128], batch_size: 64, steps: 250}
    policy: {<<: *pictures, learning_rate: 1e-3, first_steps: 400}
