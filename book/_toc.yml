format: jb-book
root: index
chapters:
  - file: cohorts
  - file: classification
  - file: saliency
  - file: focus
  - file: controls
  - file: reasons
  - file: volumetric
  - file: cross_cohort
  - file: explainers
  - file: faithfulness
  - file: planted
  - file: group_maps
  - file: methods
  - file: references
  - file: notices
