# @package stimuli.twins78
source: twins78
root: null
subfolder: images
credit: Images and fMRI data from Mohsenzadeh et al. 2019 and Cichy et al. 2019.
caveat: Its subjects barely agree with one another, so its RDMs are mostly noise.
label_ranges:
  animals: [1, 14]
  objects: [15, 32]
  scenes: [33, 50]
  people: [51, 62]
  faces: [63, 78]
brain:
  EVC: {path: fmri_EVC_RDMs.npz, order: natural}
  IT: {path: fmri_IT_RDMs.npz, order: natural}
