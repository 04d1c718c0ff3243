apiVersion: v2
name: nodeyard
description: A dashboard that shows, cordons and drains Kubernetes nodes
type: application
version: 0.1.0
kubeVersion: ">=1.29.0-0"
