# Hugging Face: search and download models and data sets, but not upload.
# The Hub's paths are listed, because it also hands out tokens for uploads in answer to a GET.
# A repository is NAME or OWNER/NAME.
mirror:
  - &files
    methods: GET
    paths:
      - /*/resolve/**
      - /*/*/resolve/**
      - /datasets/*/resolve/**
      - /datasets/*/*/resolve/**
      - /kernels/*/*/resolve/**
      - /spaces/*/*/resolve/**
      - /api/resolve-cache/**
      - /api/whoami-v2
      - /api/models
      - /api/models/*
      - /api/models/*/*
      - /api/datasets
      - /api/datasets/*
      - /api/datasets/*/*
      - /api/spaces/*/*
      - /api/kernels/*/*
      - /api/*/*/revision/**
      - /api/*/*/*/revision/**
      - /api/*/*/tree/**
      - /api/*/*/*/tree/**
      - /api/*/*/xet-read-token/**
      - /api/*/*/*/xet-read-token/**
      - /api/*/*/*/commits/**
      - /api/*/*/*/refs
      - /api/*/*/*/auth-check
      # With no owner, a wildcard would also match the endpoints for uploads of a repository named `commits`.
      - 're:/api/(models|datasets)/[^/]+/commits/(main|master|[0-9a-f]{7,40}|v[0-9][^/]*|refs(/|%2[Ff]).+)'
  # This only asks for the sizes and hashes of files.
  - &sizes
    methods: POST
    paths:
      - /api/models/*/*/paths-info/**
      - /api/datasets/*/*/paths-info/**
      - /api/spaces/*/*/paths-info/**
      - /api/kernels/*/*/paths-info/**
      # Likewise.
      - 're:/api/(models|datasets)/[^/]+/paths-info/(main|master|[0-9a-f]{7,40}|v[0-9][^/]*|refs(/|%2[Ff]).+)'
api:
  - {<<: *files, host: "https://huggingface.co"}
  - {<<: *sizes, host: "https://huggingface.co"}
storage:
  # Xet, which says where a file's chunks are, and then serves them.
  - GET https://cas-server.xethub.hf.co
  - GET https://cas-server.xethub-eu.hf.co
  - GET https://cas-bridge.xethub.hf.co
  - GET https://transfer.xethub.hf.co
  - GET https://transfer.xethub-eu.hf.co
  # Large files redirect to one of these.
  - GET https://*.cdn.hf.co
  - GET https://cdn-lfs.hf.co
  - GET https://cdn-lfs-us-1.hf.co
  - GET https://cdn-lfs-eu-1.hf.co
