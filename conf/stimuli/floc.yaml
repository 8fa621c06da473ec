# @package stimuli.floc
source: floc
root: null
credit: >-
  Stigliani et al. 2015. Where they are compared with human cortex, the regions are from
  Allen et al. 2022 and Conwell et al. 2024, and the RDMs from Margalit et al. 2020.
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
