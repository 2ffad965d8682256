# @package _global_
# One job after another, in this process. Hydra's own files are off, so a refusal leaves no trace.
hydra:
  run:
    dir: outputs/${now:%Y-%m-%d}/${now:%H-%M-%S-%f}  # a run's folder
  sweep:
    dir: outputs/${now:%Y-%m-%d}/${now:%H-%M-%S-%f}-sweep  # a sweep's folder
    subdir: auto  # each job's folder within it; auto names it by the settings that vary
  output_subdir: null
  job:
    name: star-run
    chdir: false
