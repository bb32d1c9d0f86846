name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  ci:
    runs-on: ubuntu-latest
    # .ci/run installs Debian's packages; Ubuntu has Chromium only as a snap.
    container: python:3.14-trixie
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
      - run: .ci/run
