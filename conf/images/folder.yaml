name: folder
root: ???
manifest: null
background: [255, 255, 255]
