name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  checks:
    # This runner has a Docker engine, so the tests start Kafka and Redis through testcontainers.
    runs-on: ubuntu-24.04
    timeout-minutes: 40
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - name: Install the programs that the tests run directly
        run: sudo apt-get update && sudo apt-get install -y postgresql prometheus redis-server
      - run: .ci/run
        env:
          UV_TORCH_BACKEND: cpu
      - name: Check the deployment
        run: |
          REDIS_PASSWORD=check GRAFANA_PASSWORD=check docker compose config --quiet
          docker build --file deploy/Dockerfile .
