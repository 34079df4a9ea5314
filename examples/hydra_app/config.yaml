seed: 0
steps: 100
optimizer:
  lr: 0.1
