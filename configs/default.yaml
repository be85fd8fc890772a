# The policy that penstock uses when it finds no other: package registries, read-only.
# Here alone, npm and apt are left out if this machine's settings name no registry for them.
version: 1

tools:
  default:
    allow:
      - preset: npm
      - preset: pypi
      - preset: cargo
      - preset: go
      - preset: maven
      - preset: apt
