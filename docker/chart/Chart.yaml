apiVersion: v2
name: penstock
description: An egress proxy for AI-agent sandboxes, as a gateway or as a sidecar
type: application
version: 0.1.0
# Native sidecars are on by default from this release.
kubeVersion: ">=1.29.0-0"
