# `adlib run` executes the notebooks with papermill, then builds with these settings.
title: Disease Focus
author: ""
only_build_toc_files: true
execute:
  execute_notebooks: "off"
parse:
  myst_enable_extensions: [colon_fence, dollarmath]

html:
  home_page_in_navbar: true
sphinx:
  recursive_update: true
  config:
    # Jupyter Book's defaults, less sphinx_thebe, which raises a script error on every page.
    extensions:
      - adlib.report.formulas
      - myst_nb
      - jupyter_book
      - sphinx_book_theme
      - sphinx_comments
      - sphinx_copybutton
      - sphinx_external_toc
    html_math_renderer: mathml
    html_show_search_summary: false  # a browser would refuse to fetch them from a folder
    html_show_copyright: false
    nb_code_prompt_show: Show code
    nb_code_prompt_hide: Hide code
    html_context:
      default_mode: auto
    html_theme_options:
      navbar_persistent: []
      secondary_sidebar_items: []
      footer_content_items: [extra-footer.html]
