# @package stimuli.objects92
source: objects92
root: null
subfolder: images
credit: Images from Kriegeskorte et al. 2008; fMRI data from Cichy et al. 2014, 2019.
caveat: These are centered cut-outs, which favor the center by construction.
label_ranges:
  human bodies: [1, 12]
  human faces: [13, 24]
  animal bodies: [25, 36]
  animal faces: [37, 48]
  inanimate: [49, 92]
categories:
  bodies: [human bodies, animal bodies]
  faces: [human faces, animal faces]
  objects: inanimate
brain:
  EVC: {path: fmri_EVC_RDMs.npz, order: natural}
  IT: {path: fmri_IT_RDMs.npz, order: natural}
