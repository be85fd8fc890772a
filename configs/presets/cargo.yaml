# Cargo: the sparse index, search and downloads, but not publish or yank.
api:
  - GET https://index.crates.io
  - GET https://crates.io/api/v1/crates/**
storage:
  - GET https://static.crates.io
mirror:
  - {methods: GET, paths: /**}
