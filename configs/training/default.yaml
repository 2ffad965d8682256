epochs: null  # the most passes over the training rows; null suits it to their number
batch_size: null  # null suits it to the number of training rows
learning_rate: 0.01  # Adam's peak rate
weight_decay: null  # decoupled, as in AdamW; null suits it to the number of training rows
patience: 6  # checks without progress before training winds down; 0 never stops early
engine: auto  # fused kernels where they apply and are quicker, else autograd

_allowed_:
  epochs: int [1, 1e6] or null
  batch_size: int [1, 1e7] or null
  learning_rate: float (0, inf)
  weight_decay: float [0, 10] or null
  patience: int [0, 1e6]
  engine: one of auto fused autograd
