# The synthetic sample: drawn cats, buses and pizzas, generated when `extract` runs.
kind: sample
seed: 0
backgrounds: 0.5 # further scenes without an object, for each scene with one
splits: # scenes with an object
  train: 96
  val: 60
