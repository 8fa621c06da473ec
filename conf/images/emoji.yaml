name: emoji
source: emoji
subfolder: training
credit: Emoji by OpenMoji, CC BY-SA 4.0.
