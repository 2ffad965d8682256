# A reconstruction of COVID-GAN: a conditional GAN on a grid.
_target_: stargeo.methods.covid_gan.CovidGan
mask: auto  # the feature whose zero means no visits; auto takes a POI count if there is one
steps: 2400  # training steps, each on one period's map
width: 16  # channels of the convolutions
cells: 64  # the most grid cells along a side
adversarial: 0.05  # weight of the discriminator's verdict, beside the absolute error
learning_rate: 0.005  # Adam's starting rate, for both networks

_dataset_: sim_mobility
_allowed_:
  mask: str or null
  steps: int [1, 1e7]
  width: int [1, 1024]
  cells: int [2, 1024]
  adversarial: float [0, inf)
  learning_rate: float (0, inf)
