# Go: modules and toolchains through the module proxy, and the checksum database.
api:
  - GET https://proxy.golang.org
  - GET https://sum.golang.org
storage:
  # Large modules redirect here. Anyone can have a bucket on this host, so only the proxy's is allowed.
  - GET https://storage.googleapis.com/proxy-golang-org-prod/**
mirror:
  - {methods: GET, paths: /**}
