# The control: units tuned at random.
name: random
