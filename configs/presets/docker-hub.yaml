# Docker, Podman and containerd: pull from Docker Hub, but not push.
api:
  # A login is traded here for the short-lived token that the registry wants.
  - GET https://auth.docker.io/token
login:
  - GET https://registry-1.docker.io/v2/**
storage:
  # Layers redirect to one of these.
  - GET https://production.cloudflare.docker.com/registry-v2/**
  - GET https://production.cloudfront.docker.com/registry-v2/**
  - GET https://docker-images-prod.6aa30f8b08e16409b46e0173d6de2f56.r2.cloudflarestorage.com/registry-v2/**
mirror:
  - {methods: GET, paths: /**}
