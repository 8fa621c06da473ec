# @package stimuli.color_localizer
source: color_localizer
root: null
obtain: Download https://dataverse.harvard.edu/api/access/datafile/10260721, unpack the classic-categ.zip inside, and delete its empty files.
credit: Konkle & Caramazza 2013.
caveat: Probably, not certainly, the second localizer of Doshi & Konkle.
# The paper's five conditions; the two folders of words are in no contrast.
categories:
  faces: 1-Faces
  bodies: 2-Bodies
  scenes: 3-Scenes
  objects: 5-Objects
  scrambled: 6-ScrambledObjects
