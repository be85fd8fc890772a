# npm, pnpm and Yarn: install and audit, but not publish or log in.
# No host is built in: the registry is the rule's `host`, or the one that the operator's npm is set to.
mirror:
  - {methods: GET, paths: /**}
  # `npm install` posts the package list for an audit.
  - methods: POST
    paths:
      - /-/npm/v1/security/advisories/bulk
      - /-/npm/v1/security/audits
      - /-/npm/v1/security/audits/quick
