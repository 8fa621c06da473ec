# An NPY array of (images, features), from the backbone and layer of the run.
name: features
path: ???
