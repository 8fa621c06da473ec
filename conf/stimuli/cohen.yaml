# @package stimuli.cohen
source: cohen
root: null
obtain: Download https://konklab.fas.harvard.edu/ImageSets/CompSearch.zip, and unpack its eight category folders.
credit: Cohen et al. 2017.
categories:
  faces: faces
  bodies: bodies
  cats: cats
  scenes: buildings
  cars: cars
  chairs: chairs
  hammers: hammers
  phones: phones
contrasts:
  bodies_without_faces:
    bodies: bodies
    neither: [cats, buildings, cars, chairs, hammers, phones]
