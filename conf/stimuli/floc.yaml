# @package stimuli.floc
source: floc
root: null
credit: Stigliani et al. 2015.
# Scrambled images are a baseline, in no contrast.
categories:
  faces: [adult, child]
  bodies: [body, limb]
  scenes: [corridor, house]
  objects: [car, instrument]
  characters: [word, number]
contrasts:
  bodies_without_faces:
    bodies: [body, limb]
    neither: [corridor, house, car, instrument, word, number]
