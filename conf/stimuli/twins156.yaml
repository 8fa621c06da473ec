# @package stimuli.twins156
source: twins156
root: null
obtain: Download 001.jpg to 156.jpg from http://twinsetfusion.csail.mit.edu/.
credit: Mohsenzadeh, Mullin, Pantazis & Oliva.
label_ranges:
  animals: [1, 28]
  objects: [29, 64]
  scenes: [65, 100]
  people: [101, 124]
  faces: [125, 156]
