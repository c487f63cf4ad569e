# foldline takes calls from this namespace's pods that carry the client label, and from Prometheus.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: foldline
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: foldline}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels: {foldline-client: "true"}
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: monitoring}
      ports: [{port: 8400}]
---
# Redis holds conversations. Only foldline reaches it, and it reaches nothing.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: foldline-redis
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: foldline-redis}
  policyTypes: [Ingress, Egress]
  ingress:
    - from:
        - podSelector:
            matchLabels: {app.kubernetes.io/name: foldline}
      ports: [{port: 6379}]
