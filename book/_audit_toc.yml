# The chapters of `adlib audit`. Its index is notebooks/audit.ipynb.
format: jb-book
root: index
chapters:
  - file: cohorts
  - file: controls
  - file: reasons
  - file: focus
  - file: explainers
  - file: faithfulness
  - file: group_maps
  - file: methods
  - file: references
  - file: notices
