# @package stimuli.emoji
source: emoji
subfolder: probes
credit: Emoji by OpenMoji, CC BY-SA 4.0. Their labels are model-labelled.
caveat: Drawings, for a first look. They are held out from the emoji that train the map.
categories:
  faces: faces
  animals: animals
  scenes: scenes
  objects: [big_objects, small_objects]
contrasts:
  animacy:
    animals: animals
    objects: [big_objects, small_objects]
  size:
    big: big_objects
    small: small_objects
