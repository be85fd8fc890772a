# GitHub: clone, fetch, download and read the REST API of any repository, but not push or change anything.
# Git LFS and GraphQL are left out: reads and writes share one endpoint there. A `git` or `graphql` rule can part them.
api:
  - GET https://github.com
  # A clone or fetch posts the commits that it wants.
  - POST https://github.com/*/*/git-upload-pack
  - GET https://api.github.com
storage:
  # The API's link to a private repository's file carries a token of its own.
  - GET https://raw.githubusercontent.com
  # Archives and release files redirect here. Only release files are allowed on the hosts that hold other uploads too.
  - GET https://codeload.github.com
  - GET https://release-assets.githubusercontent.com/github-production-release-asset*/**
  - GET https://objects.githubusercontent.com/github-production-release-asset*/**
