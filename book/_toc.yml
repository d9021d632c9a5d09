format: jb-book
root: index
chapters:
  - file: cohorts
  - file: classification
  - file: saliency
  - file: focus
  - file: volumetric
  - file: cross_cohort
  - file: explainers
  - file: group_maps
  - file: methods
  - file: references
