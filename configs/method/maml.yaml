# MAML: weights that adapt in a few steps, learned on tasks clustered from the area (docs/transfer.md).
_target_: stargeo.methods.maml.Maml
n_tasks: 16  # k-means clusters of the training locations
second_order: true  # differentiate through the inner steps; false is first-order MAML
inner_steps: 2  # gradient steps that adapt the weights to a task
inner_rate: null  # their size; null chooses it on validation rows
shots: 128  # rows in a task's support set, and as many in its query set
meta_steps: null  # updates of the shared weights; null is 200, or training.epochs passes (5,000 at most)
meta_batch: 4  # tasks in each update
meta_rate: 0.01  # Adam's starting rate for those updates

_allowed_:
  n_tasks: int [1, 4096]
  second_order: bool
  inner_steps: int [1, 100]
  inner_rate: float (0, inf) or null
  shots: int [1, 65536]
  meta_steps: int [1, 1e7] or null
  meta_batch: int [1, 4096]
  meta_rate: float (0, inf)
