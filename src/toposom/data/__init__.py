"""Image sets, their labels, brain RDMs and the download catalog."""
