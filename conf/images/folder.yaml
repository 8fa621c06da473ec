name: folder
root: ???
manifest: null
sheet: null
file_column: null
background: [255, 255, 255]
