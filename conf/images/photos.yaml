name: photos
source: photos
root: null
credit: 1,300 ImageNet validation images (Russakovsky et al. 2015).
