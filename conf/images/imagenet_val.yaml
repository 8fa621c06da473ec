name: imagenet_val
source: imagenet_val
root: null
obtain: Download the ILSVRC2012 validation images from image-net.org, which needs an account.
credit: ImageNet validation images (Russakovsky et al. 2015).
