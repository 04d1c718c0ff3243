apiVersion: v2
name: nodeyard
description: A dashboard that shows, cordons and drains Kubernetes nodes
type: application
# "make release" sets the version.
version: 0.0.0
kubeVersion: ">=1.29.0-0"
