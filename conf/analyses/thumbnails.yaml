# @package analyses.thumbnails
_target_: toposom.analyses.thumbnails.thumbnails
enabled: true
# About half a kilobyte each.
most: 2000
