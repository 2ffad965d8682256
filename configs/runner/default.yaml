# @package hydra
# Where runs go. Hydra itself writes nothing, so a refused command leaves no trace.
run:
  dir: outputs/${now:%Y-%m-%d}/${now:%H-%M-%S-%f}
sweep:
  dir: outputs/${now:%Y-%m-%d}/${now:%H-%M-%S-%f}-sweep
output_subdir: null
job:
  chdir: false
