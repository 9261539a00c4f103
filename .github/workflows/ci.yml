name: CI

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-latest
    timeout-minutes: 40
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          # The checks run on 3.14, as .python-version says, and the installation check on 3.15.
          python-version: |
            3.14
            3.15
      - run: bash .ci/run
      - uses: actions/upload-pages-artifact@v5
        with:
          path: book/_build/html

  # To publish the book, choose "GitHub Actions" as the source in the repository's Pages
  # settings, and set the repository variable PUBLISH_BOOK to true.
  publish:
    if: vars.PUBLISH_BOOK == 'true' && github.ref == 'refs/heads/main'
    needs: check
    runs-on: ubuntu-latest
    concurrency: pages
    permissions:
      pages: write
      id-token: write
    environment:
      name: github-pages
      url: ${{ steps.deploy.outputs.page_url }}
    steps:
      - id: deploy
        uses: actions/deploy-pages@v5
