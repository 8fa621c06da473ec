# @package stimuli.texforms
source: texforms
root: null
credit: Images and fMRI data from Long, Yu & Konkle 2018.
caveat: 116 of the 120 originals are also in animacy_size, so the two are not independent tests.
background: [130, 130, 130]
levels: [version, category, classifiability]
contrasts:
  animacy:
    animals: {version: Originals, category: [BigAnimals, SmallAnimals]}
    objects: {version: Originals, category: [BigObjects, SmallObjects]}
  animacy_texforms:
    animals: {version: Texforms, category: [BigAnimals, SmallAnimals]}
    objects: {version: Texforms, category: [BigObjects, SmallObjects]}
  size:
    big: {version: Originals, category: BigObjects}
    small: {version: Originals, category: SmallObjects}
  size_texforms:
    big: {version: Texforms, category: BigObjects}
    small: {version: Texforms, category: SmallObjects}
