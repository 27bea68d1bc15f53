# The synthetic sample: drawn cats, buses and pizzas, generated when `extract` runs.
kind: sample
seed: 0
splits: # how many scenes
  train: 96
  val: 60
