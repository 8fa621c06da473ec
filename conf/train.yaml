defaults:
  - common
  - _self_
  - experiment: null
