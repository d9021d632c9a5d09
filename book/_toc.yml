format: jb-book
root: index
chapters:
  - file: cohorts
  - file: classification
  - file: saliency
  - file: focus
  - file: volumetric
  - file: methods
  - file: references
