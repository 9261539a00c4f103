# Paths are relative to the root of the repository: see tooling/website.py.
title: Estimating fractional SDEs
author: the fsdelib developers
copyright: "2027"
only_build_toc_files: true
exclude_patterns: [book/_build, book/_lab]
bibtex_bibfiles: [book/references.bib]

execute:
  execute_notebooks: "off"  # outputs are stored, and `build.py --execute` renews them
  stderr_output: warn

parse:
  myst_enable_extensions: [colon_fence, deflist, dollarmath]

sphinx:
  recursive_update: true
  config:
    # The whole list, to leave out Jupyter Book's default Thebe, whose script fails on every page.
    extensions:
      - myst_nb
      - jupyter_book
      - sphinx.ext.autodoc
      - sphinx.ext.napoleon
      - sphinx.ext.viewcode
      - sphinx_book_theme
      - sphinx_comments
      - sphinx_copybutton
      - sphinx_design
      - sphinx_external_toc
      - sphinx_proof
      - sphinx_togglebutton
      - sphinx-mathjax-offline
      - sphinxcontrib.bibtex
      - tooling.api_reference
      - tooling.chapter_figure
      - tooling.explorer
      - tooling.plain_notebooks
      - tooling.statement_search
    include_patterns: ["book/**", "notebooks/**"]
    html_static_path: [book/_static]
    html_css_files: [book.css]
    html_js_files: [search_excerpts.js, small_screens.js]
    html_domain_indices: false
    html_use_index: false
    html_theme_options:
      navbar_persistent: []  # or the page has two search bars
      use_fullscreen_button: false
    myst_heading_anchors: 3
    nb_merge_streams: true
    nb_code_prompt_show: Show the code
    nb_code_prompt_hide: Hide the code
    bibtex_reference_style: author_year
    proof_title_format: "%t"  # the title holds the paper's number
    default_role: code  # docstrings mark code with single backticks
    autodoc_member_order: bysource
    autodoc_typehints: none
    autodoc_preserve_defaults: true
    napoleon_use_ivar: true
    napoleon_use_rtype: false
    mathjax3_config:
      # A centred equation reserves room for its number on both sides, too much for a phone.
      chtml: {displayAlign: left, displayIndent: 1em}
      tex:
        # Report an unknown macro as an error, for the browser test to find.
        packages: {"[-]": [noundefined]}
        # Sphinx wraps every display of several lines in `split`, which forbids \tag.
        environments: {split: ["", ""]}
