# Tests every change, and publishes the demo's book from main. In the repository's settings, set
# the source of Pages to GitHub Actions.
name: Test and publish

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

env:
  TORCH: torch==2.13.0 --index-url https://download.pytorch.org/whl/cpu

jobs:
  test:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: .ci/run

  publish:
    if: github.event_name == 'push'
    needs: test
    runs-on: ubuntu-latest
    timeout-minutes: 45
    concurrency: pages
    permissions:
      contents: read
      pages: write
      id-token: write
    environment:
      name: github-pages
      url: ${{ steps.deploy.outputs.page_url }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: make book
      - uses: actions/upload-pages-artifact@v3
        with:
          path: out/demo/html
      - id: deploy
        uses: actions/deploy-pages@v4
