# apt: update and install.
# No host is built in: the repositories are the rule's `host`, or those in the operator's apt sources.
mirror:
  - {methods: GET, paths: /**}
