# @package stimuli.folder
# Your own stimuli; docs/your-images.md describes the keys.
root: ???
manifest: null
categories: null
contrasts: {}
brain: {}
background: [255, 255, 255]
