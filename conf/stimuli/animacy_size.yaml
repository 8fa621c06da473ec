# @package stimuli.animacy_size
source: animacy_size
root: null
credit: Konkle & Caramazza 2013.
contrasts:
  animacy:
    animals: [Big-Animate, Small-Animate]
    objects: [Big-Inanimate, Small-Inanimate]
  size:
    big: [Big-Animate, Big-Inanimate]
    small: [Small-Animate, Small-Inanimate]
  object_size:
    big objects: Big-Inanimate
    small objects: Small-Inanimate
  three_way:
    animals: [Big-Animate, Small-Animate]
    big objects: Big-Inanimate
    small objects: Small-Inanimate
  four_way:
    big animals: Big-Animate
    small animals: Small-Animate
    big objects: Big-Inanimate
    small objects: Small-Inanimate
