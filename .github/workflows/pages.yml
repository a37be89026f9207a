# Publishes the course at https://OWNER.github.io/REPO/. First choose Settings > Pages > Source: GitHub Actions.
name: Pages

on:
  push:
    branches: [main]
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: pages

jobs:
  build:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - uses: actions/cache@v5
        with:
          path: ~/.cache/arenalab/site
          key: site-${{ hashFiles('arenalab/course/site/requirements.txt', 'arenalab/course/site/downloads.py') }}
      - run: pip install ".[site]"
      - run: arenalab site -o _site
      - uses: actions/upload-pages-artifact@v5
        with:
          include-hidden-files: true # or .nojekyll is left out

  deploy:
    needs: build
    runs-on: ubuntu-latest
    permissions:
      pages: write
      id-token: write
    environment:
      name: github-pages
      url: ${{ steps.deployment.outputs.page_url }}
    steps:
      - id: deployment
        uses: actions/deploy-pages@v5
