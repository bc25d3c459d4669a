# How each scripted labeller differs from the oracle.
traits:
  noisy: {scripted: {rationality: 1.0}}
  mistake: {scripted: {mistakes: 0.1}}
  skip: {scripted: {skip: 0.1}}
  equal: {scripted: {equal: 0.1}}
  myopic: {scripted: {memory: 0.9}}
